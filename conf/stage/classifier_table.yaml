_target_: pipeline.stages.classifier_table.classifier_table
name: rgpr_table
members: ${budget.resnet.members}
recipe:
  _target_: pipeline.inference.trained.training.Recipe
  epochs: ${budget.resnet.epochs}
  optimizer: sgd
  learning_rate: 0.1
  weight_decay: 5.0e-4
  batch_size: 128
  milestones: [0.5, 0.75, 0.9]
  padding: 4
  flip: true
settings:
  _target_: pipeline.detection.contenders.ComparisonSettings
  runs: 5
  draws: 100
  # A unit's standard deviation counts as at least this share of its layer's mean.
  floor: 0.1
  neighbours: 50
  inducing_points: 64
  gp_steps: ${budget.gp_steps}
