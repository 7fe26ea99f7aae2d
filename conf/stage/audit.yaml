_target_: pipeline.stages.audit.audit
# Which of the scorers to compare. Null takes them all.
baselines: null
# The model that inference=hmc, nuts, laplace or rgpr fits as a finite network.
network: relu
# The method to save: views, local, a model, a baseline or that inference.
# Null takes views, or local where features share a scale, unless another flags clearly more.
choose: null
false_alarm_rate: 0.05
# Whether the reasons that the MLflow model gives may quote training texts, paths and cells.
serve_examples: false
# fit or fixed
hyperparameters: fit
# Score each prior by its posterior variance over its prior variance.
relative: false
# Beyond this many training rows, the GPs use inducing points.
max_exact_rows: 2000
inducing_points: 512
neighbours: 5
# How many classes take a turn as OOD, where no OOD rows are given.
class_folds: 3
resamples: 1000
langevin_steps: ${oc.select:budget.audit_steps,${budget.langevin_steps}}
