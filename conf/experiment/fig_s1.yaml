# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.erf: erf
  - /model@models.erf_2: erf
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - override /stage: prior_spread
  - _self_

title: "Fig. S1: the prior's standard deviation"
paper: priors
repeats: ${oc.select:budget.repeats,10}
models:
  relu_2: {depth: 2}
  erf_2: {depth: 2}
stage: {name: fig_s1}
