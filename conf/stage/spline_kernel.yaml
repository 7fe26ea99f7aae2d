_target_: pipeline.stages.spline_kernel.spline_kernel
name: dscs_kernel
