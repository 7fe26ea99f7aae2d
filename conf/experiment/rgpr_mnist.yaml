# @package _global_
defaults:
  - /study: rgpr_column
  - override /dataset: mnist
  - override /model: convnet
  - override /stage: classifier_table
  - _self_

title: "RGPR's table: MNIST"
column:
  network: ${oc.select:budget.convnet.kind,other}
  other: {departure: "these are not the authors' networks, but slim ones that are trained briefly"}
  published:
    released:
      prior_variance: 657.9332
      tuned_on_nll: [3.3939e-8, 5.4485e-7, 1.1377e-7, 2.3509e-3]
      tuned_with_noise: [1.7384e-5, 1.6409e-6, 1.3555e-7, 2.5206e-3]
stage:
  members: ${budget.convnet.members}
  settings:
    gp_steps: ${oc.select:budget.convnet.gp_steps,${budget.gp_steps}}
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
