_target_: pipeline.stages.classifier_table.classifier_table
name: rgpr_table
members: ${budget.resnet.members}
# The depths of public CIFAR-10 ResNets, among 20, 32 and 56. With any, no network is trained.
checkpoints: []
# False gives MLflow the headline numbers alone. The tables and metrics.csv have all.
log_all: true
recipe:
  _target_: pipeline.inference.trained.training.Recipe
  epochs: ${budget.resnet.epochs}
  optimizer: ${oc.select:budget.resnet.optimizer,sgd}
  learning_rate: ${oc.select:budget.resnet.learning_rate,0.1}
  schedule: ${oc.select:budget.resnet.schedule,steps}
  weight_decay: ${oc.select:budget.resnet.weight_decay,5.0e-4}
  batch_size: 128
  milestones: [0.5, 0.75, 0.9]
  # The share of the images that is shifted and flipped.
  augmented: ${oc.select:budget.resnet.augmented,0.5}
  padding: ${oc.select:budget.resnet.padding,4}
  padding_mode: reflect
  flip: true
  bfloat16: ${oc.select:budget.bfloat16,false}
settings:
  _target_: pipeline.stages.classifier_table.contenders.ComparisonSettings
  runs: 5
  draws: 100
  # A unit's standard deviation counts as at least this share of its layer's mean.
  # The authors' code has no floor. This one is about the sd of a pixel that a single MNIST image inks faintly.
  floor: 0.001
  other_floors: [0.01, 0.1]
  noise_weight: 0.5
  neighbours: 50
  # Of more training images, knn searches this many, for fewer neighbours in proportion. Null takes all.
  searched: ${oc.select:budget.searched_images,null}
  inducing_points: 64
  gp_steps: ${budget.gp_steps}
  # The authors' own values, for rows in which nothing is tuned.
  released: ${oc.select:column.authors.released,null}
