# @package _global_
defaults:
  - override /dataset: mnist
  - override /model: convnet
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: MNIST"
stage:
  members: ${budget.convnet.members}
  recipe:
    epochs: ${budget.convnet.epochs}
    optimizer: adam
    learning_rate: 1.0e-3
    padding: ${budget.convnet.padding}
    # A mirrored digit is no digit.
    flip: false
