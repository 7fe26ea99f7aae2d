# @package _global_
defaults:
  - /inference@inferences.hmc: hmc
  - override /dataset: regression_1d
  - override /model: cosine
  - override /stage: continual
  - _self_

title: "Fig. S9: continual learning by replay"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.2}
dataset:
  train_size: 40
  intervals: [[1.0, 3.5], [3.5, 6.0]]
stage: {name: fig_s9}
