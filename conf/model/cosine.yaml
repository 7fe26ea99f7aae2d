defaults: [mlp, _self_]
activation: cosine
