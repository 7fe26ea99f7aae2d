_target_: pipeline.models.image_priors.PooledConvolutional
filters: [64, 256]
filter_sizes: [5, 3]
strides: [2, 1]
# The units are averaged over a grid of this many cells a side.
cells: 4
channels: 1
# Of the linear output.
weight_variance: 2.0
bias_variance: 0.01
# Draws the filters.
seed: ${seed}
