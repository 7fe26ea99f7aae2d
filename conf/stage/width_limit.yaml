_target_: pipeline.stages.width_limit.width_limit
name: width_limit
widths: ${budget.widths}
grid: 31
