# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.matern: matern
  - /model@models.relu: relu
  - /model@models.ntk: ntk
  - /model@models.conv: conv
  - /model@models.conv_pooled: conv_pooled
  - override /dataset: digit_tasks
  - override /stage: image_priors
  - _self_

title: "Our question: do priors that suit images detect better?"
repeats: ${oc.select:budget.study.image_seeds,3}
likelihood: {variance: 0.01}
models:
  rbf: {lengthscale: 5.0}
  matern: {lengthscale: 5.0}
  conv: {float32: true}
  conv_pooled: {float32: true}
