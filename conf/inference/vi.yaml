_target_: pipeline.inference.approximate.mean_field.mean_field
draws: ${oc.select:budget.prior_draws,500}
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.1
# The whole posterior is raised to the power 1 / temperature.
temperature: 1.0
