# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.periodic: periodic
  - override /dataset: periodic
  - _self_

title: "Fig. 7: generalisation against OOD detection"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.3}
stage:
  name: fig7
  bound: false
  caption: The periodic prior extrapolates well, and so is no less certain outside the data than inside.
