_target_: pipeline.stages.digit_priors.digit_priors
# Of the PAC-Bayes bound.
delta: 0.05
beta: 2.0
