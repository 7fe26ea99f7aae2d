_target_: pipeline.stages.rgpr_theory.rgpr_theory
name: rgpr_theory
# A small residual's prior variance on the training inputs, as a share of the noise's.
residual_share: 0.01
