_target_: pipeline.stages.kernel_shape.prior_spread
name: prior_spread
grid: ${budget.grid}
