# @package _global_
defaults:
  - override /dataset: split_mnist
  - override /model: relu
  - override /stage: image_planes
  - _self_

title: "Fig. S8: the ReLU kernel on planes of images"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.01}
stage:
  name: fig_s8
  caption: The 1-layer ReLU kernel on SplitMNIST's first task. δ is the least uncertain point, shown clipped to [0, 1].
