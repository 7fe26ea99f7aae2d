_target_: pipeline.swag
# SGD's rate, times the largest curvature.
step_share: 0.1
batch_size: 16
rank: 20
draws: ${oc.select:budget.prior_draws,500}
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.1
