# @package _global_
defaults:
  - /study: rgpr_column
  - override /dataset: cifar10
  - override /model: colour_network
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: CIFAR-10"
column:
  other: {departure: "these are not the authors' networks, which are ResNet-18s"}
  published:
    released:
      prior_variance: 41.3636
      tuned_on_nll: [0.0036, 0.0005, 0.0008, 0.0018, 0.0028]
      tuned_with_noise: [46.957, 8.4602e-4, 1.305e-3, 5.9322e-3, 1.9222e-3]
stage:
  log_all: false
  checkpoints: ${oc.select:budget.checkpoints,[]}
