# @package _global_
defaults:
  - override /dataset: svhn
  - override /model: resnet18
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: SVHN"
stage:
  # A mirrored digit is no digit.
  recipe: {flip: false}
