# @package _global_
defaults:
  - /study: rgpr_column
  - override /dataset: svhn
  - override /model: colour_network
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: SVHN"
column:
  published:
    released:
      prior_variance: 566.0909
      tuned_on_nll: [9.3995e-4, 1.3767e-4, 1.1347e-4, 2.2835e-4, 3.948e-5]
      tuned_with_noise: [8.285, 6.2021e-3, 9.1418e-3, 4.7633e-3, 1.3424e-2]
stage:
  # A mirrored digit is no digit.
  recipe: {flip: false, padding_mode: constant}
