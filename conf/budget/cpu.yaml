# Sized for two cores.
name: cpu
# Experiments that a reproduction leaves out.
skip: [rgpr_cifar10, rgpr_svhn, rgpr_cifar100]
grid: 101
data_sets: 200
train_images: 1000
test_images: null
monte_carlo_draws: [100, 1000, 10000, 100000]
hmc: {protocol: adaptive, chains: 4, warmup: 100, draws: 250, thin: 1, max_doublings: 5, max_steps: 128}
nuts: {chains: 4, warmup: 100, draws: 250, max_tree_depth: 8}
widths: [5, 20, 100, 500]
prior_draws: 500
langevin_steps: 600
mlp_epochs: 300
# `images` limits the training set; null takes it all.
convnet: {channels: [16, 32], hidden: 256, epochs: 3, padding: 0, members: 5, images: null}
resnet: {width: 16, epochs: 8, members: 2, images: null, cifar10_images: 20000}
gp_steps: 300
