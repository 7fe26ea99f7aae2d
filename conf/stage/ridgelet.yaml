_target_: pipeline.stages.ridgelet_draws.ridgelet
name: ridgelet
draws: ${budget.prior_draws}
prior:
  _target_: pipeline.models.ridgelet.RidgeletPrior
  width: 3000
  reach: 6.0
  nodes: 200
  weight_std: 3.0
  bias_std: 12.0
