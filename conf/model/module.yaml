# Any torch module, as in: model=module model.module._target_=mine.Network +model.module.width=20 inference=hmc
_target_: pipeline.BayesianNetwork
module:
  _target_: ???
# normal, laplace or student_t; the _target_ of a torch distribution; or either for each pattern of names.
distribution: normal
weight_variance: 1.0
bias_variance: 1.0
hierarchical: false
# What the module wants of one input, such as [1, 28, 28]. Null gives it vectors.
input_shape: null
# For titles. Null takes that of the module's class.
name: null
