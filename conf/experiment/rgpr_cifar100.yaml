# @package _global_
defaults:
  - override /dataset: cifar100
  - override /model: resnet18
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: CIFAR-100"
