_target_: pipeline.stages.residual_maps.residual_maps
name: residual_maps
grid: ${budget.grid}
residual_variance: 1.0
