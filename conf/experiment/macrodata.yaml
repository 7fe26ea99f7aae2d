# @package _global_
defaults:
  - /scorer@scorers.nearest: knn
  - /scorer@scorers.fifth: knn
  - /scorer@scorers.isolation_forest: isolation_forest
  - /scorer@scorers.outlier_factor: outlier_factor
  - override /dataset: macrodata
  - override /stage: macrodata
  - _self_

title: The detector on OddBench and OvRBench
scorers:
  knn: {averaged: true}
  nearest: {neighbours: 1}
