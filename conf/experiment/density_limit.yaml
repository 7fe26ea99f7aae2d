# @package _global_
defaults:
  - override /stage: density_limit
  - _self_

title: "Sections C and E.2: the variance as a density estimate"
paper: priors
repeats: ${oc.select:budget.repeats,10}
