# @package _global_
defaults:
  - override /dataset: classifiers
  - override /stage: rgpr_table
  - _self_

title: "RGPR's table for your networks"
