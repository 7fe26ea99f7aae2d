defaults:
  - /dataset@rings: rings
  - _self_

_target_: pipeline.stages.weight_priors.weight_priors
rings_noise: 0.02
# True gives both rings the same label.
one_label: false
grid: ${budget.grid}
# False leaves out the run's data set, which is the table.
with_table: true
# Some of the models and further inference methods, by name. Null takes all.
arms: null
