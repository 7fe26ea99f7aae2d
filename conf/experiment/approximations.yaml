# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - /study: approximations
  - /dataset@stage.more_datasets.rings: rings
  - override /inference: hmc
  - override /stage: approximations
  - _self_

title: "Our question: how far do approximations lie from the posterior?"
repeats: ${oc.select:budget.study.seeds,5}
models:
  relu: {depth: 2, width: 50}
