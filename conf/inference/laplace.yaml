# Trains an MLP to a point estimate, and then makes its last layer Bayesian.
_target_: pipeline.inference.trained.trained_laplace.trained_laplace
recipe:
  _target_: pipeline.inference.trained.training.Recipe
  epochs: ${budget.mlp_epochs}
  learning_rate: 0.01
  weight_decay: 5.0e-4
