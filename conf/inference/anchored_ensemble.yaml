defaults: [ensemble, _self_]
prior: anchored
