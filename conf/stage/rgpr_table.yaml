_target_: pipeline.stages.classifier_table.users_table.users_table
name: rgpr_table
# True gives MLflow all numbers, and not the headline ones alone.
log_all: false
# As in stage/classifier_table.yaml.
settings:
  _target_: pipeline.stages.classifier_table.contenders.ComparisonSettings
  runs: 5
  draws: 100
  # As pipeline.rgpr has it, so that the table is of the RGPR that you would use.
  floor: 0.1
  other_floors: [0.001, 0.01]
  noise_weight: 0.5
  neighbours: 50
  searched: ${oc.select:budget.searched_images,null}
  inducing_points: 64
  gp_steps: ${budget.gp_steps}
