# @package _global_
defaults:
  - override /model: relu
  - override /inference: laplace
  - override /stage: rgpr_theory
  - _self_

title: "RGPR: the theory"
paper: rgpr
repeats: ${oc.select:budget.repeats,10}
model: {depth: 2}
