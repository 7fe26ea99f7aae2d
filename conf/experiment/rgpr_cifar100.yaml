# @package _global_
defaults:
  - override /dataset: cifar100
  - override /model: colour_network
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: CIFAR-100"
paper: rgpr
