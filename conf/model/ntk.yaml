_target_: pipeline.models.ntk.NTK
activation: relu
depth: 1
weight_variance: 1.0
bias_variance: 1.0
