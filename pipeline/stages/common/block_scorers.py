"""The scorers of a network's blocks that the experiments compare."""

from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Training
from pipeline.detection.scorers.scorer import network_scorers

BLOCK_ROWS = ["normalised_mahalanobis", "block_knn", "feature_gp"]


def block_detectors(training: Training) -> dict[str, Detector]:
    return {name: training.detector(network_scorers()[name]()) for name in BLOCK_ROWS}
