# @package _global_
defaults:
  - /model@models.rbf: rbf
  - override /stage: ridgelet
  - _self_

title: "Fig. 5: the ridgelet prior"
paper: priors
repeats: ${oc.select:budget.repeats,10}
stage: {name: fig5}
