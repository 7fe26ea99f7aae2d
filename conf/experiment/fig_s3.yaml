# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.relu_2: relu
  - /model@models.erf: erf
  - /model@models.erf_2: erf
  - override /stage: monte_carlo_error
  - _self_

title: "Fig. S3: Monte Carlo error of NNGP kernels"
paper: priors
models:
  relu_2: {depth: 2}
  erf_2: {depth: 2}
stage: {name: fig_s3}
