# As in the authors' code. Beyond one dimension it is no valid kernel.
_target_: pipeline.kernels.euclidean_periodic.euclidean_periodic_kernel
lengthscale: 0.5
period: 15.0
