# @package _global_
defaults:
  - /model@models.rbf_l1: rbf
  - /model@models.rbf_l5: rbf
  - /model@models.rbf_l10: rbf
  - /model@models.relu: relu
  - /model@models.erf: erf
  - /model@models.cosine_w1: cosine
  - /model@models.cosine_w10: cosine
  - /model@models.cosine_w100: cosine
  - override /dataset: split_mnist
  - override /stage: scores
  - _self_

title: "Table S1: GP regression on SplitMNIST"
# The published values are those of one subset of the training images.
dataset: {seed: 0}
likelihood: {variance: 0.01}
models:
  rbf_l5: {lengthscale: 5.0}
  rbf_l10: {lengthscale: 10.0}
  cosine_w10: {weight_variance: 10.0}
  cosine_w100: {weight_variance: 100.0}
stage:
  name: table_s1
  caption: "Accuracy and AUROC: mean ± sd over the five tasks."
  vary: task
  also_rounded: [rbf_l1]
