# Inputs of any kind, for an audit. The representation is a subclass of pipeline.Representation.
_target_: pipeline.inputs.user_data.inputs
path: ???
ood_path: ???
# Text files with a line for each input: its group, and its date or number.
groups: null
time: null
representation:
  _target_: ???
