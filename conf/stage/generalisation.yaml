_target_: pipeline.stages.generalisation.generalisation
name: generalisation
repeats: ${budget.data_sets}
delta: 0.05
beta: 2.0
