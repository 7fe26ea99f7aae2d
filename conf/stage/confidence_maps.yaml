_target_: pipeline.stages.confidence_maps.confidence_maps
name: confidence_maps
grid: ${budget.grid}
# Both are set for a legible picture. The weight decay implies a precision of 0.1, under which
# Laplace is unsure even of its training points.
prior_precision: 10.0
residual_variance: 10.0
# Other prior precisions, for a table and a figure of how the results depend on it.
precisions: []
# Also map the scorers that read the hidden layers.
features: false
recipe:
  _target_: pipeline.inference.trained.training.Recipe
  epochs: ${budget.mlp_epochs}
  learning_rate: 0.01
  weight_decay: 5.0e-4
