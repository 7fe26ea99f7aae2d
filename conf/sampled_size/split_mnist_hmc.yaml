# @package _global_
# Chosen by the dataset and the inference. With more images or fewer units, the posterior is too stiff to sample.
budget: {train_images: 100, test_images: 2000, width: 500}
notes:
  - >-
    Under a sampler, SplitMNIST has a smaller default. This run takes ${dataset.train_size} training images
    (dataset.train_size), and up to ${dataset.test_limit} test images of each source (dataset.test_limit).
