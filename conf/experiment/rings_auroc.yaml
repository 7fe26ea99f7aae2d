# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.erf_2: erf
  - /stage@more_stages.maps: maps
  - override /dataset: rings
  - override /stage: scores
  - _self_

title: "Fig. S5 in numbers: AUROC on the rings"
paper: priors
repeats: ${oc.select:budget.repeats,10}
models:
  relu_2: {depth: 2}
  erf_2: {depth: 2}
stage: {name: rings_auroc}
more_stages:
  maps: {name: rings_maps, measure: false, caption: Posterior standard deviation of these priors on one such data set.}
variants:
  released data: {train_size: 100}
