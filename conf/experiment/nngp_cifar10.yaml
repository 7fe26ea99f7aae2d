# @package _global_
defaults:
  - /study: nngp
  - override /dataset: cifar10
  - override /model: relu
  - override /stage: scores
  - _self_

title: "Lee et al.'s Table 1: CIFAR-10"
model: {depth: 7, weight_variance: 1.28, bias_variance: 0.0}
