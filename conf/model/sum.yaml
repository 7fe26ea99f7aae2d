# Choose a part with model@model.first=relu, and add one with +model@model.third=erf.
defaults:
  - /model@first: rbf
  - /model@second: linear
  - _self_
_target_: pipeline.models.combined.Sum
