# Sized for two cores.
name: cpu
# Experiments that a reproduction leaves out.
skip: []
grid: 101
data_sets: 200
train_images: 1000
test_images: null
monte_carlo_draws: [100, 1000, 10000, 100000]
