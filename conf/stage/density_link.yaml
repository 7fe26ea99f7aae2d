_target_: pipeline.stages.density_link.density_link
name: density_link
grid: ${budget.grid}
bandwidth: 1.0
