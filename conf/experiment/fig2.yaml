# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - _self_

title: "Fig. 2: the architecture decides the uncertainty"
models:
  relu: {depth: 2}
stage:
  name: fig2
  caption: Posterior standard deviation on the Gaussian mixture.
