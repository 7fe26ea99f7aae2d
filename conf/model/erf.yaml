defaults: [mlp, _self_]
activation: erf
