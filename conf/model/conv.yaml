_target_: pipeline.models.image_priors.Convolutional
depth: 3
filter_size: 3
# For all layers but the last, or a list with one for each.
stride: 2
channels: 1
weight_variance: 2.0
bias_variance: 0.01
# Six digits, in under half the time.
float32: false
