# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.cosine: cosine
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.relu_4: relu
  - /model@models.erf_2: erf
  - /model@models.tanh_2: tanh
  - /model@models.sigmoid_2: sigmoid
  - /stage@more_stages.maps: maps
  - override /stage: scores
  - _self_

title: "Figs. 2a, 3a and S2 in numbers: AUROC just beyond the mixture"
paper: priors
repeats: ${oc.select:budget.repeats,10}
# From 4 sd on, every AUROC is near 1, and no difference can show.
dataset: {near: [3, 4], test_size: 2000}
models:
  relu_2: {depth: 2}
  relu_4: {depth: 4}
  erf_2: {depth: 2}
  tanh_2: {depth: 2}
  sigmoid_2: {depth: 2}
stage:
  name: mixture_auroc
  repeats: 1
  caption: AUROC of the posterior variance. Here "near" is 3 to 4 sd from the nearest cluster's centre.
more_stages:
  maps: {name: mixture_maps, measure: false, caption: Posterior standard deviation of these priors on one such data set.}
variants:
  released data: {train_size: 40, offset: 2.83}
