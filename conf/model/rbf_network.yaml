_target_: pipeline.RBFNetwork
width: 500
unit_variance: 1.0
centre_variance: 100.0
weight_variance: 200.0
bias_variance: 1.0
