defaults: [laplace, _self_]
# Every σₗ², on the input and the hidden layers.
residual_variance: 1.0
