# @package _global_
defaults:
  - override /dataset: blobs
  - override /model: relu
  - override /stage: confidence_maps
  - _self_

title: "RGPR: confidence in two dimensions"
paper: rgpr
repeats: ${oc.select:budget.repeats,10}
model: {depth: 2}
stage: {precisions: [0.1, 1, 10, 100, 1000]}
