_target_: pipeline.kernels.standard.matern_kernel
lengthscale: 1.0
# 0.5, 1.5 or 2.5
nu: 2.5
