# @package _global_
defaults:
  - /stage@more_stages.bound: generalisation
  - override /dataset: rings
  - override /model: relu
  - override /stage: scores
  - _self_

title: Depth against OOD detection and generalisation
stage: {repeats: 1}
more_stages:
  bound: {repeats: 1}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: relu,erf,cosine
      model.depth: 1,2,4,8
      seed: 0,1,2
