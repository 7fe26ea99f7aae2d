# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /stage@more_stages.two_hypotheses: two_hypotheses
  - override /dataset: regression_1d
  - _self_

title: "Fig. 1: uncertainty may, but need not, mark OOD inputs"
paper: priors
repeats: ${oc.select:budget.repeats,10}
likelihood: {variance: 0.04}
stage:
  name: fig1a
  bound: false
  caption: GP regression with an RBF kernel. The variance shrinks near the training points alone.
more_stages:
  two_hypotheses: {name: fig1b}
