"""The four views, against plain calculations and on the faults that each is there for."""

import numpy as np
import pytest
import torch
from scipy.stats import norm, rankdata

import pipeline as bo
from pipeline.detection.scorers.column_values import ColumnValues
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.views import Views
from tests.detection.tables import numbers

RANDOM = np.random.default_rng(0)
X = np.c_[RANDOM.lognormal(size=200), RANDOM.poisson(2, 200), np.ones(200)]


def test_normal_scores_are_those_of_the_ranks_and_go_on_beyond_the_range():
    values = ColumnValues.of(torch.tensor(X))
    expected = norm.ppf((rankdata(X, axis=0) - 0.5) / len(X))
    np.testing.assert_allclose(values.normal_scores(torch.tensor(X)), expected, atol=1e-9)
    beyond = values.normal_scores(torch.tensor(X.max(0) + 2 * X.std(0))[None])[0]
    np.testing.assert_allclose(beyond[:2], expected.max(0)[:2] + 2)


def test_loneliness_matches_a_search_of_the_cells():
    new = np.c_[RANDOM.lognormal(size=30) * 3 - 1, RANDOM.integers(12, size=30) + 0.1, np.ones(30)]
    found = ColumnValues.of(torch.tensor(X)).loneliness(torch.tensor(new))
    for (row, column), value in np.ndenumerate(new[:, :2]):
        cells = X[:, column]
        nearest = cells[np.abs(cells - value).argsort()[:8]]
        expected = (np.abs(nearest - value).mean() + 0.001 * cells.std()) / np.isin(cells, nearest).mean()
        assert found[row, column] == pytest.approx(np.log(expected))


def test_the_local_scorer_is_the_local_gp():
    x, new = torch.tensor(X), torch.tensor(RANDOM.normal(size=(20, 3)))
    gp = bo.local_gp(bo.rbf_kernel(1.5), x, np.zeros(200), bo.Gaussian(0.03), neighbours=16)
    torch.testing.assert_close(LocalGPScorer(16, lengthscale=1.5).fit(x).score(new), gp.predict(new).score)


def collinear(x):
    return x.assign(b=x["a"] + 0.05 * x["b"], c=x["a"] + 0.05 * x["c"])


FAULTS = {
    "a broken relation": (collinear, lambda x: x.assign(b=x["b"] + 0.5)),
    "the low end of a skewed column": (lambda x: np.exp(2 * x), lambda x: x.assign(a=1e-3, b=1e-3)),
    "a value between levels": (lambda x: x.assign(a=x["a"].round()), lambda x: x.assign(a=0.5)),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("inner", [LocalGPScorer(16), NearestNeighbours(averaged=True, skips_itself=True)])
def test_the_views_find_what_one_metric_misses(fault, inner):
    (shape, spoil), random = FAULTS[fault], np.random.default_rng(0)
    old, new = (shape(numbers(random, rows, 8)) for rows in (1000, 200))
    scaled = ((rows - old.mean()) / old.std() for rows in (old, new, spoil(new)))
    x, ordinary, spoilt = (torch.tensor(rows.to_numpy()) for rows in scaled)
    scorers = inner.fit(x), Views(inner).fit(x)
    alone, joined = (bo.ood_metrics(scorer.score(ordinary), scorer.score(spoilt)).auroc for scorer in scorers)
    assert alone + 0.1 < joined > 0.85


def test_the_default_is_the_views_and_takes_the_local_gps_options(tmp_path):
    x = numbers(np.random.default_rng(0), 100)
    detector = bo.OODDetector(neighbours=4, noise_variance=0.2).fit(x)
    assert detector._detector.scorer == Views(LocalGPScorer(4, 0.2))
    detector.save(tmp_path / "saved")
    assert bo.load_detector(tmp_path / "saved").assess(2 * x).equals(detector.assess(2 * x))
    assert bo.OODDetector("local").fit(x)._detector.scorer == LocalGPScorer()
    assert bo.OODDetector(scaling="shared").fit(x)._detector.scorer == LocalGPScorer()
