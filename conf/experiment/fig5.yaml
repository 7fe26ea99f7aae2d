# @package _global_
defaults:
  - /model@models.rbf: rbf
  - override /stage: ridgelet
  - _self_

title: "Fig. 5: the ridgelet prior"
stage: {name: fig5}
