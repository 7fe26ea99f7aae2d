# Sized for two cores.
name: cpu
# Experiments that a reproduction leaves out.
skip: []
grid: 101
data_sets: 200
train_images: 1000
test_images: null
monte_carlo_draws: [100, 1000, 10000, 100000]
hmc: {protocol: adaptive, chains: 4, warmup: 100, draws: 250, thin: 1, max_doublings: 5, max_steps: 128}
nuts: {chains: 4, warmup: 100, draws: 250, max_tree_depth: 8}
widths: [5, 20, 100, 500]
prior_draws: 500
