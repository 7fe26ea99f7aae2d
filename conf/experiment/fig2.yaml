# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - /model@models.relu_narrow: relu
  - /inference@inferences.exact: exact
  - override /inference: hmc
  - _self_

title: "Fig. 2: the architecture decides the uncertainty"
paper: priors
models:
  relu: {depth: 2}
  relu_narrow: {depth: 2, width: 5}
stage:
  name: fig2
  bound: false
  caption: Posterior standard deviation on the Gaussian mixture, for infinite networks (top) and finite ones.
  layout:
    - [relu/exact, cosine/exact, rbf_network/exact]
    - [relu, cosine, rbf_network, relu_narrow]
