# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.matern: matern
  - /model@models.cosine: cosine
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.erf_2: erf
  - /inference@inferences.hmc: hmc
  - /study: approximations
  - /stage@more_stages.methods: gap_methods
  - override /dataset: uci
  - override /stage: gap_priors
  - _self_

title: "Our question: are gaps in real tables detected, and does it matter?"
repeats: ${oc.select:budget.study.gap_seeds,5}
inference: {hyperparameters: fit}
models:
  relu_2: {depth: 2}
  erf_2: {depth: 2}
