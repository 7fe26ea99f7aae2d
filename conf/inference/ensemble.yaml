_target_: pipeline.inference.approximate.ensemble.deep_ensemble
members: 10
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.1
