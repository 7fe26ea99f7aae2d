# @package _global_
defaults:
  - /model@models.convnet: convnet
  - /model@models.colour_network: colour_network
  - override /dataset: encoder_task
  - override /stage: encoders
  - _self_

title: Detectors on encoders and networks
repeats: 3
# A hub's model may change under its name, and the slow parts have caches of their own.
reuse: false
