# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - /model@models.rbf: rbf
  - /inference@inferences.exact: exact
  - override /dataset: rings
  - override /inference: hmc
  - _self_

title: "Fig. S5: two rings"
paper: priors
models:
  relu: {depth: 2}
stage:
  name: fig_s5
  bound: false
  caption: Posterior standard deviation on two rings, for exact GPs (top) and finite networks.
  layout:
    - [relu/exact, cosine/exact, rbf_network/exact, rbf/exact]
    - [relu, cosine, rbf_network]
