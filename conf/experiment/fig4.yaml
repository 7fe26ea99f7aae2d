# @package _global_
defaults:
  - /model@models.width_aware: relu
  - /model@models.standard: relu
  - override /dataset: regression_1d
  - override /inference: hmc
  - _self_

title: "Fig. 4: the prior over weights matters"
paper: priors
likelihood: {variance: 0.04}
models:
  width_aware: {depth: 2}
  standard: {depth: 2, prior: standard}
stage:
  name: fig4
  bound: false
  caption: One network under a width-aware and a standard prior. Note the vertical scales.
