_target_: pipeline.datasets.split_mnist.split_mnist
root: ${paths.data}
task: 0
train_size: ${budget.train_images}
# Their sum picks the training images. 42 picks those of the released code.
subset_seed: 42
seed: ${seed}
test_limit: ${budget.test_images}
require_full: ${require_full_data}
