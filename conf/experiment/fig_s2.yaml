# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.relu_4: relu
  - /model@models.erf_2: erf
  - /model@models.tanh_2: tanh
  - /model@models.sigmoid_2: sigmoid
  - _self_

title: "Fig. S2: other common architectures"
paper: priors
repeats: ${oc.select:budget.repeats,10}
models:
  relu_2: {depth: 2}
  relu_4: {depth: 4}
  erf_2: {depth: 2}
  tanh_2: {depth: 2}
  sigmoid_2: {depth: 2}
stage:
  name: fig_s2
  bound: false
  caption: Posterior mean and standard deviation of NNGP kernels on the Gaussian mixture.
  layout:
    - ["relu:mean", "relu_2:mean", "relu_4:mean"]
    - [relu, relu_2, relu_4]
    - ["erf_2:mean", "tanh_2:mean", "sigmoid_2:mean"]
    - [erf_2, tanh_2, sigmoid_2]
