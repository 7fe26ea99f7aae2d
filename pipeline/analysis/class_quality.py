"""How good class probabilities are, and temperature scaling."""

import math

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

_BINS = 15


def doubt(probabilities: Tensor) -> Tensor:
    """1 − the largest probability, summed from the others so that it does not round to zero."""
    return probabilities.scatter(1, probabilities.argmax(1, keepdim=True), 0).sum(1)


def classification_quality(probabilities: Tensor, y: Tensor) -> dict[str, float]:
    """ECE is Σ_b |Σ_{i in b} (hitᵢ − confidenceᵢ)| / N over 15 equal bins of confidence."""
    confidence, predicted = probabilities.max(1)
    hits = (predicted == y).double()
    bins = (confidence * _BINS).long().clamp_max(_BINS - 1)
    chosen = probabilities.gather(1, y[:, None]).clamp_min(torch.finfo(probabilities.dtype).tiny)
    return {
        "test_accuracy": float(hits.mean()),
        "nll": float(-chosen.log().mean()),
        "ece": float(torch.bincount(bins, hits - confidence).abs().sum() / len(y)),
        "confidence": float(confidence.mean()),
    }


def fit_temperature(logits: Tensor, y: Tensor) -> float:
    """The T that minimises the NLL of softmax(logits / T)."""

    def nll(log_temperature: float) -> float:
        return float(torch.nn.functional.cross_entropy(logits / math.exp(log_temperature), y))

    return math.exp(minimize_scalar(nll, bounds=(-4, 4), method="bounded").x)
