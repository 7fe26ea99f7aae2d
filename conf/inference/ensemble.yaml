_target_: pipeline.inference.approximate.ensemble.deep_ensemble
members: 10
# shared: each finds a mode of the posterior. none: a plain ensemble. anchored: each is pulled to its own start.
prior: shared
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.1
