_target_: pipeline.MLP
activation: relu
depth: 1
width: ${oc.select:budget.width,100}
weight_variance: 1.0
bias_variance: 1.0
prior: width_aware
# Of the finite network's weights: normal, laplace or student_t.
distribution: normal
# True infers a factor on each layer's scale.
hierarchical: false
