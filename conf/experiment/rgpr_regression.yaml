# @package _global_
defaults:
  - override /dataset: uci_far
  - override /model: relu
  - override /stage: far_regression
  - _self_

title: "RGPR in regression: far from five real tables"
repeats: ${oc.select:budget.study.seeds,5}
model: {width: 50}
