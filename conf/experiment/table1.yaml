# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.periodic: periodic
  - override /dataset: periodic
  - override /stage: generalisation
  - _self_

title: "Table 1: PAC-Bayes bounds"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.3}
stage: {name: table1}
