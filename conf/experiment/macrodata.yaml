# @package _global_
defaults:
  - /model@models.rbf: rbf
  - /scorer@scorers.nearest: knn
  - /scorer@scorers.fifth: knn
  - /scorer@scorers.isolation_forest: isolation_forest
  - /scorer@scorers.outlier_factor: outlier_factor
  - override /dataset: macrodata
  - override /stage: macrodata
  - _self_

title: The detector on OddBench and OvRBench
likelihood: {variance: 0.1}
scorers:
  knn: {averaged: true}
  nearest: {neighbours: 1}
