# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.cosine: cosine
  - /model@models.rbf_network: rbf_network
  - override /likelihood: bernoulli
  - override /inference: hmc
  - _self_

title: "Fig. S6: classification"
paper: priors
models:
  relu: {width: 5}
stage:
  name: fig_s6
  bound: false
  caption: Classification of the mixture. The rows show σ of the logit, σ of the probability, and the mean probability.
  layout:
    - [relu, cosine, rbf_network]
    - ["relu:probability_std", "cosine:probability_std", "rbf_network:probability_std"]
    - ["relu:probability_mean", "cosine:probability_mean", "rbf_network:probability_mean"]
