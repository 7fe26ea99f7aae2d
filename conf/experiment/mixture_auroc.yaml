# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.cosine: cosine
  - /model@models.relu_2: relu
  - override /stage: scores
  - _self_

title: "Figs. 2a and 3a in numbers: AUROC just beyond the mixture"
paper: priors
repeats: ${oc.select:budget.repeats,10}
# From 4 sd on, every AUROC is near 1, and no difference can show.
dataset: {near: [3, 4], test_size: 2000}
models:
  relu_2: {depth: 2}
stage:
  name: mixture_auroc
  repeats: 1
  caption: AUROC of the posterior variance. Here "near" is 3 to 4 sd from the nearest cluster's centre.
variants:
  released data: {train_size: 40, offset: 2.83}
