_target_: pipeline.Gaussian
variance: 0.02
