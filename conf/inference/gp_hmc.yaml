# Samples a model's GP in place of its weights. It is the default under likelihood=bernoulli.
defaults: [hmc, _self_]
_target_: pipeline.inference.mcmc.gp_classification.gp_hmc
