_target_: pipeline.stages.gaps.gap_priors
# Of dataset=uci.
tables: [yacht, energy, concrete, wine, power]
# The least AUROC at which a gap counts as detected.
detected_from: 0.8
