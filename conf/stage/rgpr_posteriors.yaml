_target_: pipeline.stages.rgpr_posteriors.rgpr_posteriors
name: rgpr_posteriors
residual_variance: 1.0
