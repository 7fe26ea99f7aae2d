_target_: pipeline.stages.scores.scores
name: scores
caption: "Fit and AUROC of the posterior variance: mean ± sd over data sets."
# The dataset's argument that takes the values 0 to repeats − 1.
vary: seed
repeats: 5
also_rounded: []
