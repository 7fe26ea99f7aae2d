# @package _global_
defaults:
  - /inference@inferences.nuts: nuts
  - override /model: cosine
  - override /inference: hmc
  - override /stage: sampler_agreement
  - _self_

title: NUTS against HMC
