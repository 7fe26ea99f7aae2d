# Inputs of any kind, for an audit. The representation is a subclass of pipeline.Representation.
_target_: pipeline.datasets.user_data.inputs
path: ???
ood_path: ???
representation:
  _target_: ???
