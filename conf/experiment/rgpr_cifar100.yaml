# @package _global_
defaults:
  - /study: rgpr_column
  - override /dataset: cifar100
  - override /model: colour_network
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: CIFAR-100"
column:
  published:
    released:
      prior_variance: 1
      tuned_on_nll: [0.0094, 0.0093, 0.0019, 0.0049, 0.0144]
      tuned_with_noise: [26.372, 2.8527e-3, 8.7588e-4, 4.5595e-3, 0.2549]
