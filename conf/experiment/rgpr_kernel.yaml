# @package _global_
defaults:
  - override /stage: spline_kernel
  - _self_

title: "RGPR: the double-sided cubic spline kernel"
paper: rgpr
