_target_: pipeline.rbf_kernel
lengthscale: 1.0
