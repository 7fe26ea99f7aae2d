_target_: pipeline.datasets.split_mnist.digit_tasks
root: ${paths.data}
# One of SplitMNIST's five, or null for all ten digits.
task: null
train_size: ${budget.train_images}
train_size_of_all: ${oc.select:budget.digit_images.train,2000}
test_limit: ${oc.select:budget.digit_images.test,1000}
seed: ${seed}
require_full: ${require_full_data}
