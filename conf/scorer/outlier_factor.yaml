_target_: pipeline.detection.scorers.scikit.ScikitScorer
estimator: {_target_: sklearn.neighbors.LocalOutlierFactor}
# Its fit searches the neighbours of every training row.
max_rows: 20000
