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
paper: priors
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
  caption: >-
    Accuracy and AUROC: mean ± sd over the five tasks. The RBF kernel with l = 1 has two rows, because many of its
    variances round to exactly 1. The row "rounded variance" ranks by those and so counts ties, which gives the
    published values. The other ranks by a form of the variance that keeps them apart.
  vary: task
  also_rounded: [rbf_l1]
