# @package _global_
defaults:
  - override /dataset: split_mnist
  - override /model: rbf
  - override /stage: image_planes
  - _self_

title: "Fig. S7: the RBF kernel on planes of images"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.01}
model: {lengthscale: 5.0}
stage:
  name: fig_s7
  delta: random
  caption: The RBF kernel on SplitMNIST's first task. δ is a random point of the plane, shown clipped to [0, 1].
