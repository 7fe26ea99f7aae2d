_target_: pipeline.stages.two_hypotheses.two_hypotheses
name: two_hypotheses
grid: ${budget.grid}
