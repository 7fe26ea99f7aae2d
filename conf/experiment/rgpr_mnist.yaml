# @package _global_
defaults:
  - override /dataset: mnist
  - override /model: convnet
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: MNIST"
paper: rgpr
stage:
  members: ${budget.convnet.members}
  recipe:
    epochs: ${budget.convnet.epochs}
    optimizer: adam
    learning_rate: 1.0e-3
    schedule: steps
    weight_decay: 5.0e-4
    augmented: 0.5
    padding_mode: constant
    padding: ${budget.convnet.padding}
    # A mirrored digit is no digit.
    flip: false
