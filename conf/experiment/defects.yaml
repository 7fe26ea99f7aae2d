# @package _global_
defaults:
  - override /dataset: tiles
  - override /stage: defects
  - _self_

title: "Our question: are defects on real tiles found, and located?"
repeats: 5
# A hub's model may change under its name, and the encodings have a cache of their own.
reuse: false
