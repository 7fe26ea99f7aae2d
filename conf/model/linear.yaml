_target_: pipeline.linear_kernel
variance: 1.0
