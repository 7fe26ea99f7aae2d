# @package _global_
defaults:
  - /study: nngp
  - override /dataset: mnist
  - override /model: relu
  - override /stage: scores
  - _self_

title: "Lee et al.'s Table 1: MNIST"
model: {depth: 20, weight_variance: 1.45, bias_variance: 0.28}
