# @package _global_
defaults:
  - override /dataset: cifar10
  - override /model: colour_network
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: CIFAR-10"
paper: rgpr
stage: {log_all: false}
