# @package _global_
defaults:
  - /model@models.cosine: cosine
  - /model@models.relu_narrow: relu
  - /inference@inferences.published: hmc
  - override /inference: hmc
  - override /stage: hmc_protocol
  - _self_

title: "Section F: the paper's HMC protocol"
paper: priors
# Section F gives a step size for the widths 5 and 100.
models:
  relu_narrow: {depth: 2, width: 5}
inference: {protocol: adaptive, thin: 1, max_doublings: "${oc.select:budget.section_f.reference_doublings,5}"}
inferences:
  published:
    protocol: published
    chains: 5
    warmup: ${oc.select:budget.section_f.warmup,1000}
    draws: ${oc.select:budget.section_f.draws,200}
    thin: ${oc.select:budget.section_f.thin,20}
    max_doublings: 0
