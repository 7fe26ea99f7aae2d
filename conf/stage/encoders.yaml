_target_: pipeline.stages.encoders.benchmark.encoders
# Names among the tasks below. Null takes all.
only: null
# Each has its data, and an encoder's name or one of the experiment's models with its recipe.
tasks:
  out_of_scope:
    label: out-of-scope queries, MiniLM
    kind: texts
    encoder: sentence-transformers/all-MiniLM-L6-v2
    data: {name: clinc}
  cifar_dinov2:
    label: CIFAR-100, DINOv2
    kind: pictures
    encoder: facebook/dinov2-small
    data: {name: cifar10, ood_sets: [cifar100], train_limit: 2500, test_limit: 1000}
  cifar_resnet:
    label: CIFAR-100, ResNet-50
    kind: pictures
    encoder: microsoft/resnet-50
    data: ${..cifar_dinov2.data}
  intents:
    label: held-out intents, MiniLM
    kind: texts
    encoder: ${..out_of_scope.encoder}
    data: {name: clinc, held_out: 30}
  intents_distilbert:
    label: held-out intents, DistilBERT
    kind: texts
    encoder: distilbert/distilbert-base-uncased
    data: ${..intents.data}
  banking:
    label: held-out banking intents, MiniLM
    kind: texts
    encoder: ${..out_of_scope.encoder}
    data: {name: banking77, held_out: 15}
  classes_dinov2:
    label: held-out classes, DINOv2
    kind: pictures
    encoder: ${..cifar_dinov2.encoder}
    data: {name: cifar10, held_out: 3, train_limit: 2500, test_limit: 1000}
  classes_resnet:
    label: held-out classes, ResNet-50
    kind: pictures
    encoder: ${..cifar_resnet.encoder}
    data: ${..classes_dinov2.data}
  mnist_network:
    label: our MNIST network
    model: convnet
    data: {name: mnist, ood_sets: [fashion_mnist, not_mnist], train_limit: "${budget.convnet.images}"}
    recipe:
      _target_: pipeline.inference.trained.training.Recipe
      epochs: ${budget.convnet.epochs}
      optimizer: adam
      learning_rate: 1.0e-3
      schedule: steps
      weight_decay: 5.0e-4
      batch_size: 128
      milestones: [0.5, 0.75, 0.9]
      bfloat16: ${budget.bfloat16}
  cifar_network:
    label: our CIFAR-10 network
    model: colour_network
    data: {name: cifar10, ood_sets: [cifar100], train_limit: "${budget.resnet.images}"}
    recipe:
      _target_: pipeline.inference.trained.training.Recipe
      epochs: ${budget.resnet.epochs}
      optimizer: ${oc.select:budget.resnet.optimizer,sgd}
      learning_rate: ${oc.select:budget.resnet.learning_rate,0.1}
      schedule: ${oc.select:budget.resnet.schedule,steps}
      weight_decay: ${oc.select:budget.resnet.weight_decay,5.0e-4}
      batch_size: 128
      milestones: [0.5, 0.75, 0.9]
      augmented: ${oc.select:budget.resnet.augmented,0.5}
      padding: ${oc.select:budget.resnet.padding,4}
      padding_mode: reflect
      flip: true
      bfloat16: ${budget.bfloat16}
# The tasks on which the default's first three views were chosen. The others have a mean of their own.
informed: [out_of_scope, cifar_dinov2, cifar_resnet]
