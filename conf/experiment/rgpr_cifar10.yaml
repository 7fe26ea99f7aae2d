# @package _global_
defaults:
  - override /dataset: cifar10
  - override /model: resnet18
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: CIFAR-10"
