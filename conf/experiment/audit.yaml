# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.relu: relu
  - /model@models.erf: erf
  - /model@models.cosine: cosine
  - /scorer@scorers.isolation_forest: isolation_forest
  - /scorer@scorers.outlier_factor: outlier_factor
  - override /dataset: table
  - override /stage: audit
  - _self_

title: Audit of your data
likelihood: {variance: 0.1}
