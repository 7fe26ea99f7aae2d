# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.cosine: cosine
  - /model@models.relu_2: relu
  - override /stage: density_link
  - _self_

title: "Section C: posterior variance and kernel density"
paper: priors
repeats: ${oc.select:budget.repeats,10}
models:
  relu_2: {depth: 2}
variants:
  released data: {train_size: 40, offset: 2.83}
