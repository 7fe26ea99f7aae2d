_target_: pipeline.inference.approximate.dropout.monte_carlo_dropout
rate: 0.1
draws: ${oc.select:budget.prior_draws,500}
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.1
