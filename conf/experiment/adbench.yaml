# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /model@models.relu: relu
  - /model@models.erf: erf
  - /model@models.cosine: cosine
  - /scorer@scorers.isolation_forest: isolation_forest
  - /scorer@scorers.outlier_factor: outlier_factor
  - override /dataset: adbench
  - override /stage: adbench
  - _self_

title: The detector on ADBench
repeats: 3
likelihood: {variance: 0.1}
scorers:
  knn: {averaged: true}
