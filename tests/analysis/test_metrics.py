import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

import pipeline as bo
from pipeline.analysis.metrics import auroc_error, bootstrap_intervals
from pipeline.analysis.mmd import mmd_error
from pipeline.datasets.synthetic import periodic

SCORES = st.lists(st.integers(0, 12), min_size=1, max_size=60)


def test_worked_example():
    metrics = bo.ood_metrics(range(1, 21), [10.5, 15.5, *[30] * 18])
    assert (metrics.auroc, metrics.fpr95_id_positive, metrics.fpr95_ood_positive) == pytest.approx((0.9625, 0.1, 0.25))
    assert metrics.aupr == pytest.approx((18 + 19 / 24 + 20 / 30) / 20)


@given(SCORES, SCORES)
def test_metrics_follow_their_definitions_under_ties(inside, outside):
    inside = np.sort(inside)
    outside = np.sort(outside)
    metrics = bo.ood_metrics(inside, outside)
    assert metrics.auroc == pytest.approx((np.sign(outside[:, None] - inside).mean() + 1) / 2)
    assert metrics.fpr95_id_positive == pytest.approx((outside <= inside[math.ceil(0.95 * len(inside)) - 1]).mean())
    assert metrics.fpr95_ood_positive == pytest.approx((inside >= outside[-math.ceil(0.95 * len(outside))]).mean())


@pytest.mark.parametrize("scores", [[], [np.nan], [[1, 2]]])
def test_bad_scores_are_refused(scores):
    with pytest.raises(bo.InputError, match="out_scores"):
        bo.ood_metrics([1.0], scores)


def test_pac_bayes_risk_matches_sampling_and_the_bound_its_formula():
    data = periodic()
    posterior = bo.exact_gp(bo.rbf_kernel(), data.x_train, data.y_train, bo.Gaussian(0.3))
    result = bo.pac_bayes(posterior)
    draws = posterior.sample(data.x_train, 50_000)

    def loss(f):
        return float((1 - torch.exp(-((f - data.y_train) ** 2))).mean())

    assert (result.risk, result.bayes_risk) == pytest.approx((loss(draws), loss(draws.mean(0))), abs=1e-3)
    assert result.bound == pytest.approx(
        (1 - math.exp(-2 * result.risk - (result.kl + math.log(20)) / 35)) / (1 - math.exp(-2))
    )


def test_bootstrap_interval_is_scipys():
    inside, outside = np.random.default_rng(0).normal([[0], [1]], size=(2, 80))
    peer = stats.bootstrap(
        (inside, outside),
        lambda a, b, axis: stats.mannwhitneyu(b, a, axis=axis).statistic / 80**2,
        n_resamples=4000,
        method="percentile",
        random_state=np.random.default_rng(1),
    )
    interval = bootstrap_intervals(inside, outside, 4000)["auroc"]
    assert interval == pytest.approx(tuple(peer.confidence_interval), abs=0.008)


def test_standard_errors_are_those_of_repeated_samples():
    samples = np.random.default_rng(0).normal(size=(300, 2, 60)) + np.array([[0], [1]])
    aurocs = [roc_auc_score(np.arange(120) >= 60, pair.flatten()) for pair in samples]
    assert np.mean([auroc_error(*pair) for pair in samples]) == pytest.approx(np.std(aurocs), rel=0.12)
    mmds = [bo.mmd_test(*pair, permutations=1).mmd for pair in samples]
    assert np.mean([mmd_error(*pair) for pair in samples]) == pytest.approx(np.std(mmds), rel=0.2)
