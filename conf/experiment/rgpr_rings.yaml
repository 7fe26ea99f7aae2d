# @package _global_
defaults:
  - /stage@more_stages.sampled: residual_maps
  - override /dataset: rings
  - override /model: relu
  - override /inference: hmc
  - override /stage: confidence_maps
  - _self_

title: "Both papers: RGPR on the rings"
model: {depth: 2}
stage: {features: true}
