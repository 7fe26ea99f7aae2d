_target_: pipeline.exact_gp
# `fit` chooses the kernel's hyperparameters, its amplitude and the noise by the evidence.
hyperparameters: fixed
# Score by the posterior variance over the prior variance.
relative: false
