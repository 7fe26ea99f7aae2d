# @package _global_
defaults:
  - /model@models.rbf_l5: rbf
  - /model@models.relu: relu
  - /model@models.erf: erf
  - /model@models.cosine_w10: cosine
  - override /dataset: split_mnist
  - override /stage: certain_images
  - _self_

title: "Section 8: the reverse test on SplitMNIST"
paper: priors
likelihood: {variance: 0.01}
models:
  rbf_l5: {lengthscale: 5.0}
  cosine_w10: {weight_variance: 10.0}
stage: {name: reverse_test}
