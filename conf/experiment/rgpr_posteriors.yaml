# @package _global_
defaults:
  - /inference@inferences.swag: swag
  - override /model: relu
  - override /likelihood: bernoulli
  - override /inference: full_laplace
  - override /stage: rgpr_posteriors
  - _self_

title: "RGPR on other posteriors"
paper: rgpr
repeats: ${oc.select:budget.repeats,10}
inference:
  steps: ${oc.select:budget.study.steps,2000}
inferences:
  swag:
    steps: ${oc.select:budget.study.steps,2000}
    draws: 200
