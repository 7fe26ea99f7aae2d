_target_: pipeline.models.image_priors.PooledConvolutional
filters: [64, 256]
filter_sizes: [5, 3]
strides: [2, 1]
# The units are averaged over a grid of this many cells a side.
cells: 4
channels: 1
# Of the linear output. On MNIST's training images, the evidence peaks near this value.
weight_variance: 100.0
bias_variance: 0.01
# Draws the filters.
seed: ${seed}
# Six digits, in under half the time.
float32: false
