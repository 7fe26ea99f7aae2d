# What pipeline.rgpr_table was given. It is of no use on the command line.
_target_: pipeline.stages.classifier_table.users_data.from_python
seed: ${seed}
