defaults:
  - /model@network: relu
  - _self_

_target_: pipeline.stages.gaps.gap_methods
tables: ${oc.select:stage.tables,[yacht]}
network: {width: 50, weight_variance: 2.0}
reference: hmc
# With more rows or less noise, HMC needs minutes to converge.
train_size: 60
noise_variances: [0.03, 0.1, 0.3, 0.6]
tuning: ${oc.select:tuning,null}
validation_size: 100
