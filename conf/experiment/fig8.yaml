# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - /model@models.rbf: rbf
  - /model@models.rbf_network: rbf_network
  - override /dataset: rings
  - override /stage: certain_regions
  - _self_

title: "Fig. 8: sampling from low uncertainty"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.01}
stage: {name: fig8}
