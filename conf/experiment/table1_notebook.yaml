# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.periodic: periodic
  - override /dataset: periodic
  - _self_

title: "Table 1: the Bayes risk, on the data of the authors' notebook"
paper: priors
dataset: {seed: 42}
likelihood: {variance: 0.3}
stage: {name: table1_notebook, caption: Both posteriors on the data set of the authors' notebook.}
