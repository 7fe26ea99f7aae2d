# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - override /stage: width_limit
  - override /inference: hmc
  - _self_

title: Width against the infinite limit
