_target_: pipeline.stages.far_regression.far_regression
name: far_regression
tables: [yacht, energy, concrete, wine, power]
recipe:
  _target_: pipeline.inference.trained.training.Recipe
  epochs: 100
  learning_rate: 0.01
  weight_decay: 5.0e-4
