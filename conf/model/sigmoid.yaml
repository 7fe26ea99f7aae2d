defaults: [mlp, _self_]
activation: sigmoid
