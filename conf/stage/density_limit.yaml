_target_: pipeline.stages.density_limit.density_limit
name: density_limit
# Training points, in two dimensions.
sizes: [20, 80, 320, 1280]
# Each with `size` training points.
dimensions: [2, 8, 32]
size: 320
lengthscales: [0.025, 0.05, 0.1, 0.14, 0.2, 0.28, 0.4, 0.56, 0.8, 1.1, 1.6]
# From the true density, to measure the distance.
draws: 1000
