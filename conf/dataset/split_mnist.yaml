_target_: pipeline.datasets.split_mnist.split_mnist
root: ${paths.data}
task: 0
train_size: ${budget.train_images}
# Picks the training images as the released code does.
subset_seed: 42
test_limit: ${budget.test_images}
require_full: ${require_full_data}
