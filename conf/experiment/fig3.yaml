# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.periodic_released: periodic_euclidean
  - /model@models.periodic: periodic
  - /model@models.periodic_short: periodic
  - /model@models.linear: linear
  - _self_

title: "Fig. 3: common kernels"
paper: priors
repeats: ${oc.select:budget.repeats,10}
models:
  periodic: {lengthscale: 0.5, period: 15.0}
  periodic_short: {lengthscale: 0.5, period: 7.5}
stage:
  name: fig3
  bound: false
  caption: >-
    Posterior standard deviation of exact GPs on the Gaussian mixture. (b) has the authors' periodic function of the
    distance, which is no valid kernel in two dimensions. (c) is the valid product over dimensions, whose repeats of
    the data lie just beyond the map, and (d) has half its period.
  layout: [[rbf, periodic_released, periodic], [periodic_short, linear]]
