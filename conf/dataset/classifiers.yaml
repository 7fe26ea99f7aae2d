# Your own trained classifiers, for experiment=rgpr_table.
_target_: pipeline.stages.classifier_table.users_data.from_folder
# A folder with train.npz and test.npz, each with x and y; ood/NAME.npz; and networks/NAME.pt.
path: ???
# What builds the module that each checkpoint is loaded into. Give its arguments as +dataset.network.NAME=VALUE.
network:
  _target_: ???
# The modules whose outputs RGPR reads.
layers: auto
seed: ${seed}
device: ${device}
