_target_: sklearn.ensemble.IsolationForest
