# @package _global_
defaults:
  - override /dataset: rings
  - override /model: relu
  - override /inference: hmc
  - override /stage: scores
  - _self_

title: Width against OOD detection and generalisation
stage: {repeats: 1}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: relu,cosine
      model.width: 20,100,500
      seed: 0,1,2
