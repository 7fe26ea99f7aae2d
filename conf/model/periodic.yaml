_target_: pipeline.periodic_kernel
lengthscale: 1.0
period: 6.28
