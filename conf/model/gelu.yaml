defaults: [mlp, _self_]
activation: gelu
