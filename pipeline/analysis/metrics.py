"""How well a score separates OOD inputs from in-distribution ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_curve

from pipeline.core.tensors import as_float64
from pipeline.support.errors import InputError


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
    inside = _as_scores("in_scores", in_scores)
    outside = _as_scores("out_scores", out_scores)
    return np.arange(len(inside) + len(outside)) >= len(inside), np.concatenate([inside, outside])


def _from_curves(false_alarms: np.ndarray, detections: np.ndarray) -> dict[str, np.ndarray]:
    """ROC curves run along the last axis."""
    rounding = 1e-12
    return {
        "auroc": np.trapezoid(detections, false_alarms).clip(0, 1),
        "fpr95_id_positive": 1 - np.where(false_alarms <= 0.05 + rounding, detections, 0).max(-1),
        "fpr95_ood_positive": np.where(detections >= 0.95 - rounding, false_alarms, 1).min(-1),
    }


def ood_metrics(in_scores: Any, out_scores: Any) -> OODMetrics:
    """Measure how well a score separates OOD inputs from in-distribution ones.

    Parameters
    ----------
    in_scores, out_scores : array of shape (inputs,)
        The scores of each. They must rise with outlyingness, and the two sets may differ in size.

    Returns
    -------
    OODMetrics
        Four fractions. `auroc` is the chance that an OOD input outscores an in-distribution one, and `aupr` the
        average precision with OOD as the positive class. `fpr95_id_positive` is the share of OOD inputs kept where
        95% of the others are kept, and `fpr95_ood_positive` the share of those flagged where 95% of OOD inputs are.

    Examples
    --------
    >>> bo.ood_metrics([1, 2, 3, 4], [3.5, 9]).auroc
    0.875
    """
    is_ood, scores = labelled_scores(in_scores, out_scores)
    false_alarms, detections, _ = roc_curve(is_ood, scores, drop_intermediate=False)
    values = {name: float(value) for name, value in _from_curves(false_alarms, detections).items()}
    return OODMetrics(aupr=float(average_precision_score(is_ood, scores)), **values)


def auroc_error(in_scores: Any, out_scores: Any) -> float:
    """DeLong's standard error, from each input's share of the other set that lies below it."""
    is_ood, scores = labelled_scores(in_scores, out_scores)
    if min(is_ood.sum(), (~is_ood).sum()) < 2:
        return float("nan")
    ranks = rankdata(scores)
    variance = 0.0
    for in_set in (is_ood, ~is_ood):
        shares = (ranks[in_set] - rankdata(scores[in_set])) / (~in_set).sum()
        variance += shares.var(ddof=1) / len(shares)
    return float(variance**0.5)


def bootstrap_intervals(
    in_scores: Any, out_scores: Any, resamples: int = 1000, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals of AUROC and both FPR@95 figures. Each set is resampled on its own."""
    is_ood, scores = labelled_scores(in_scores, out_scores)
    ranks = np.unique(-scores, return_inverse=True)[1]
    # Neighbouring scores of one set alone are one straight stretch of every ROC curve, and so one level.
    has_ood = np.bincount(ranks, is_ood) > 0
    has_inlier = np.bincount(ranks, ~is_ood) > 0
    is_shared = has_ood & has_inlier
    starts_level = (has_ood[1:] != has_ood[:-1]) | is_shared[1:] | is_shared[:-1]
    ranks = np.cumsum(np.r_[False, starts_level])[ranks]
    random = np.random.default_rng(seed)
    curves = []
    # A resample is a count of each distinct score, so all ROC curves come from two cumulative sums.
    for members in (ranks[~is_ood], ranks[is_ood]):
        shares = np.bincount(members + 1, minlength=ranks.max() + 2) / len(members)
        curves.append(random.multinomial(len(members), shares, resamples).cumsum(1) / len(members))
    values = _from_curves(*curves)
    return {name: tuple(np.quantile(value, [0.025, 0.975]).tolist()) for name, value in values.items()}
