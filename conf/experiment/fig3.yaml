# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.periodic: periodic
  - /model@models.linear: linear
  - _self_

title: "Fig. 3: common kernels"
models:
  periodic: {lengthscale: 0.5, period: 15.0}
stage:
  name: fig3
  caption: Posterior standard deviation of exact GPs on the Gaussian mixture.
