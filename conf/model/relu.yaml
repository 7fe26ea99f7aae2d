defaults: [mlp, _self_]
activation: relu
