# @package _global_
defaults:
  - /model@models.relu: relu
  - /model@models.laplace: relu
  - /model@models.student_t: relu
  - /model@models.hierarchical: relu
  - /model@models.gelu: gelu
  - /model@models.layer_norm: module
  - /model@models.residual: module
  - /inference@inferences.cold: hmc
  - /inference@inferences.warm: hmc
  - override /dataset: uci
  - override /inference: hmc
  - override /stage: weight_priors
  - _self_

title: "Our question: can a ReLU-like network be given the RBF kernel's detection?"
repeats: ${oc.select:budget.study.seeds,5}
# Of the five tables, the one on which the RBF kernel leads ReLU. With more rows, HMC needs minutes for each fit.
dataset: {table: energy, train_size: 60}
likelihood: {variance: 0.1}
models:
  relu: &size {depth: 2, width: 30}
  laplace: {<<: *size, distribution: laplace}
  student_t: {<<: *size, distribution: student_t}
  hierarchical: {<<: *size, hierarchical: true}
  gelu: *size
  layer_norm:
    name: 2-layer GELU with LayerNorm
    module: {<<: *size, _target_: &module pipeline.models.modules.perceptron.Perceptron, activation: gelu, layer_norm: true}
  residual:
    name: 2-layer ReLU, residual
    module: {<<: *size, _target_: *module, residual: true}
inferences:
  cold: {temperature: 0.1}
  warm: {temperature: 3.0}
