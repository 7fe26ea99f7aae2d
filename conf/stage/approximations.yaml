_target_: pipeline.stages.approximations.approximations
grid: ${budget.grid}
# Data sets to take after the run's own.
more_datasets: {}
