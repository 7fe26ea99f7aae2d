defaults: [split_mnist_hmc]
