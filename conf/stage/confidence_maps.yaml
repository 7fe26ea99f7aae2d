_target_: pipeline.stages.confidence_maps.confidence_maps
name: confidence_maps
grid: ${budget.grid}
residual_variance: 1.0
recipe:
  _target_: pipeline.inference.training.Recipe
  epochs: ${budget.mlp_epochs}
  learning_rate: 0.01
  weight_decay: 5.0e-4
