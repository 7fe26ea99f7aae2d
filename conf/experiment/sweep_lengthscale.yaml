# @package _global_
defaults:
  - /stage@more_stages.bound: generalisation
  - override /dataset: rings
  - override /model: rbf
  - override /stage: scores
  - _self_

title: Length scale against OOD detection and generalisation
stage: {repeats: 1}
more_stages:
  bound: {repeats: 1}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.lengthscale: 0.25,0.5,1,2,4,8
      seed: 0,1,2
