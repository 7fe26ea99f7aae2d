_target_: pipeline.stages.generalisation.generalisation
name: generalisation
# The number of data sets. Null takes cheap_repeats for exact fits in up to two dimensions, and else three.
repeats: null
cheap_repeats: ${budget.data_sets}
temperatures: ${oc.select:budget.temperatures,400}
delta: 0.05
beta: 2.0
