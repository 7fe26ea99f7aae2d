_target_: pipeline.datasets.image_task.image_task
name: mnist
root: ${paths.data}
ood_sets: [emnist, kmnist, fashion_mnist, cifar10]
# Reported under their own names; the published table does not have them.
extra_sets: [not_mnist]
train_limit: ${budget.convnet.images}
# The seed draws the training images from among this many. Null takes the first.
train_pool: null
# True scales each image to the squared norm d, as Lee et al. do. RGPR's table takes them as they are.
same_norm: false
test_limit: ${budget.test_images}
ood_limit: ${oc.select:budget.convnet.ood_images,null}
validation_size: 2000
seed: ${seed}
require_full: ${require_full_data}
