defaults: [ensemble, _self_]
prior: none
