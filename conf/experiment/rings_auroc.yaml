# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.erf_2: erf
  - override /dataset: rings
  - override /stage: scores
  - _self_

title: "Fig. S5 in numbers: AUROC on the rings"
models:
  relu_2: {depth: 2}
  erf_2: {depth: 2}
stage: {name: rings_auroc}
