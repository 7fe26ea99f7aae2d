_target_: pipeline.stages.approximations.approximations
grid: ${budget.grid}
# Data sets to take after the run's own.
more_datasets: {}
# The values to try for each method's options, and the held-out points that choose among them.
tuning: ${oc.select:tuning,null}
validation_size: 100
# True gives the maps of one figure the same colour scale.
shared_scale: false
