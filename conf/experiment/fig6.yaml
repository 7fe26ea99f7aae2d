# @package _global_
defaults:
  - override /dataset: split_mnist
  - override /model: relu
  - override /stage: image_planes
  - _self_

title: "Fig. 6: a ReLU kernel's uncertainty on planes of images"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.01}
stage:
  name: fig6
  panels: [std]
  caption: σ of the 1-layer ReLU kernel on SplitMNIST's first task. δ is each plane's least uncertain point.
