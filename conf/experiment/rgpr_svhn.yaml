# @package _global_
defaults:
  - override /dataset: svhn
  - override /model: colour_network
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: SVHN"
paper: rgpr
stage:
  # A mirrored digit is no digit.
  recipe: {flip: false, padding_mode: constant}
