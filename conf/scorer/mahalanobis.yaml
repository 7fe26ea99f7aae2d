_target_: pipeline.detection.scorers.mahalanobis.Mahalanobis
