# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.erf_2: erf
  - override /stage: kernel_against_distance
  - _self_

title: "Fig. S4: kernel values against distance"
paper: priors
repeats: ${oc.select:budget.repeats,10}
models:
  relu_2: {depth: 2}
  erf_2: {depth: 2}
stage: {name: fig_s4}
variants:
  released data: {train_size: 40, offset: 2.83}
