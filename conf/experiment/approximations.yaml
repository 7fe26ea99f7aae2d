# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - /inference@inferences.ensemble: ensemble
  - /inference@inferences.vi: vi
  - /inference@inferences.dropout: dropout
  - /inference@inferences.full_laplace: full_laplace
  - /dataset@stage.more_datasets.rings: rings
  - override /inference: hmc
  - override /stage: approximations
  - _self_

title: "Our question: how far do approximations lie from the posterior?"
models:
  relu: {depth: 2}
