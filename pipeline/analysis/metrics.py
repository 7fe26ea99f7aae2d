"""How well a score separates OOD inputs from in-distribution ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import auc, average_precision_score, roc_curve

from pipeline.errors import InputError
from pipeline.tensors import as_float64


@dataclass(frozen=True)
class OODMetrics:
    """All are fractions. `aupr` is the average precision with OOD as the positive class.

    `fpr95_id_positive`: the share of OOD inputs kept where 95% of in-distribution inputs are kept.
    `fpr95_ood_positive`: the share of in-distribution inputs flagged where 95% of OOD inputs are flagged.
    """

    auroc: float
    aupr: float
    fpr95_id_positive: float
    fpr95_ood_positive: float


def _as_scores(name: str, scores: Any) -> np.ndarray:
    values = as_float64(name, scores).detach().numpy()
    if values.ndim != 1 or len(values) == 0:
        raise InputError(f"{name} must be a vector of at least one score, not of shape {values.shape}")
    return values


def labelled_scores(in_scores: Any, out_scores: Any) -> tuple[np.ndarray, np.ndarray]:
    """Whether each input is OOD, and its score."""
    inside, outside = _as_scores("in_scores", in_scores), _as_scores("out_scores", out_scores)
    return np.arange(len(inside) + len(outside)) >= len(inside), np.concatenate([inside, outside])


def ood_metrics(in_scores: Any, out_scores: Any) -> OODMetrics:
    """Scores must rise with outlyingness."""
    is_ood, scores = labelled_scores(in_scores, out_scores)
    false_alarms, detections, _ = roc_curve(is_ood, scores, drop_intermediate=False)
    rounding = 1e-12
    return OODMetrics(
        auroc=float(auc(false_alarms, detections)),
        aupr=float(average_precision_score(is_ood, scores)),
        fpr95_id_positive=float(1 - detections[false_alarms <= 0.05 + rounding].max()),
        fpr95_ood_positive=float(false_alarms[detections >= 0.95 - rounding].min()),
    )
