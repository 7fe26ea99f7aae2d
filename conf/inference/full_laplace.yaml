_target_: pipeline.inference.approximate.full_laplace.full_laplace
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.1
