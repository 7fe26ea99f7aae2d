defaults: [mlp, _self_]
activation: tanh
