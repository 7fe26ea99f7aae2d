_target_: pipeline.stages.digit_priors.digit_priors
# Of the PAC-Bayes bound.
delta: 0.05
beta: 2.0
# These models also run on images that are scaled to one length.
one_length: [rbf, matern, relu, ntk]
# The evidence of this many training images tunes every prior, and the noise. Null tunes none.
evidence_rows: ${oc.select:budget.digit_images.evidence,200}
tasks: [0, 1, 2, 3, 4]
