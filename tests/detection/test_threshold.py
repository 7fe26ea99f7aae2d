"""The rows that a detector flags, and its false alarms."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import normalize

import pipeline as bo
from pipeline.datasets.images import load_images
from pipeline.inputs.tables.copies import copy_groups
from pipeline.inputs.tables.spread import spread_of
from tests.detection.rates import flagged, rate_bounds
from tests.detection.tables import INDEPENDENT, long_tailed, numbers

MODELS = [
    "auto",
    "local",
    "rbf",
    "relu",
    "erf",
    "cosine",
    "knn",
    "mahalanobis",
    IsolationForest(n_estimators=20),
]


TABLES = {name: INDEPENDENT[name] for name in ("long-tailed", "tied", "skewed", "sparse")}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("model", "share", "rows"), [("local", None, 720), ("erf", 0.9, 800), ("relu", 0.9, 800)])
def test_the_false_alarm_rate_holds_under_other_scorers(table, model, share, rows):
    random = np.random.default_rng(0)
    detector = bo.OODDetector(model, calibration_share=share).fit(TABLES[table](random, rows))
    assert 0.005 < flagged(detector, TABLES[table](random, 2000)) <= rate_bounds(720, 2000)[1]


@pytest.mark.parametrize("table", TABLES)
def test_cross_validation_keeps_the_rate_on_small_tables(table):
    random = np.random.default_rng(0)
    make = TABLES[table]
    rates = [flagged(bo.OODDetector("local").fit(make(random, 200)), make(random, 300)) for _ in range(16)]
    assert 0.005 < np.mean(rates) <= rate_bounds(200, 300, fits=16)[1]


@pytest.mark.parametrize("model", MODELS)
def test_far_rows_and_collapsed_ones_are_flagged_under_every_scorer(model):
    x, y = load_breast_cancer(return_X_y=True)
    detector = bo.OODDetector(model).fit(x, y)
    assert [flagged(detector, factor * x) for factor in (1e6, -1e6, 1e-3, 0)] == [1] * 4


@pytest.mark.parametrize("scaling", ["column", "shared", "none"])
def test_images_on_another_scale_and_blank_ones_are_flagged(tmp_path, scaling):
    x = load_images("mnist", "train", tmp_path, limit=360).pixels.double()
    detector = bo.OODDetector("cosine", scaling=scaling).fit(x[:300])
    assert [flagged(detector, rows) for rows in (x[300:] / 255, 0 * x[:1])] == [1, 1]
    assert flagged(detector, x[300:]) < 0.2
    assert "closer to zero" in detector.explain(0 * x[:1])[0]


def test_zero_is_flagged_among_embeddings_and_ordinary_in_a_few_centred_columns():
    x = np.random.default_rng(0).normal(size=(200, 32))
    assert flagged(bo.OODDetector().fit(x), np.zeros((1, 32))) == 1
    assert flagged(bo.OODDetector().fit(x[:, :4]), np.zeros((1, 4))) == 0
    assert flagged(bo.OODDetector().fit(normalize(x[:, :8])), np.zeros((1, 8))) == 1


@pytest.mark.parametrize("model", ["local", "erf", "knn"])
def test_an_unseen_category_is_as_surprising_as_its_column_makes_it(model):
    random = np.random.default_rng(1)
    detector, new = (
        bo.OODDetector(model, false_alarm_rate=0.01).fit(long_tailed(random, 1000)),
        long_tailed(random, 200),
    )
    assert flagged(detector, new.assign(city="elsewhere")) < 0.05
    assert flagged(detector, new.assign(paid="cheque")) == 1
    assert flagged(detector, new.assign(a=new["a"] + 8)) >= 0.95


def test_a_ceiling_that_calibration_rows_reach_hides_no_far_row():
    x = TABLES["skewed"](np.random.default_rng(1), 400)
    detector = bo.OODDetector(bo.MLP("cosine", weight_variance=1e4), hyperparameters="fixed").fit(x)
    assert flagged(detector, 1e6 * (1 + x)) == 1


@pytest.mark.parametrize("model", ["local", "relu", "mahalanobis"])
def test_a_few_extreme_cells_hide_no_shift(model):
    x, new = (numbers(np.random.default_rng(seed), 200) for seed in (0, 1))
    x.loc[:2, "a"] = 999999
    detector = bo.OODDetector(model).fit(x)
    assert flagged(detector, new.assign(a=new["a"] + 20)) == 1
    assert "extreme cells" in " ".join(detector._detector.representation.encoder.notes)


def test_a_column_that_differs_by_rounding_alone_is_constant():
    shares = np.random.default_rng(0).dirichlet([1] * 5, 200)
    for column in (shares.sum(1), shares.astype("f4").sum(1).astype(float), shares.sum(1) - 1):
        assert np.ptp(column) > 0
        assert spread_of("sum", column).sd == 0
    for column in (1.7e9 + np.arange(200.0) % 5, 1e-19 * shares[:, 0]):
        assert spread_of("small steps", column).sd == pytest.approx(column.std(), rel=1e-9, abs=0)
    detector = bo.OODDetector().fit(np.c_[shares, shares.sum(1)])
    assert flagged(detector, np.c_[shares, np.float32(1) + 1e-7 * shares[:, 0]]) < 0.1
    assert flagged(detector, np.c_[shares, np.full(200, 1.001)]) == 1


@pytest.mark.parametrize("counter", [np.arange(400), 5000 + 10 * np.arange(400), np.cumsum(np.arange(400) % 3 + 1)])
def test_a_column_that_counts_the_rows_is_left_out_and_named(counter):
    x = numbers(np.random.default_rng(0), 400).assign(n=counter)
    with pytest.warns(UserWarning, match="left out 'n'"):
        assert flagged(bo.OODDetector().fit(x[:200].sample(frac=1, random_state=0)), x[200:]) < 0.12
    assert flagged(bo.OODDetector(keep=["n"]).fit(x[:200]), x[300:]) == 1


@pytest.mark.parametrize("model", ["local", "knn", "cosine"])
def test_without_scaling_the_unit_does_not_matter(model):
    x = np.random.default_rng(0).normal(size=(200, 3))
    detector = bo.OODDetector(model, scaling="none").fit(1e7 * x[:100])
    assert flagged(detector, 1e13 * x) == 1
    assert flagged(detector, 1e7 * x[100:]) < 0.2


@pytest.mark.parametrize("columns", [3, 20])
@pytest.mark.parametrize("options", [{}, {"max_exact_rows": 10}, {"model": "relu"}, {"model": "knn"}])
def test_a_rows_result_does_not_depend_on_its_batch(options, columns):
    x = np.random.default_rng(0).integers(2, size=(600, columns)).astype(float)
    detector = bo.OODDetector(**options).fit(x[:400], x[:400].sum(1) + 0.5)
    together = detector.assess(np.r_[x[400:], 1e6 * (1 + x)])[:200]
    pd.testing.assert_frame_equal(detector.assess(x[400:]), together, rtol=1e-6, atol=1e-12)
    assert [detector.assess(x[[row]])["p_value"][0] for row in range(400, 420)] == together["p_value"][:20].tolist()


def test_copies_are_told_from_chance_ties_and_raise_no_false_alarms():
    random = np.random.default_rng(0)
    copied = pd.concat([numbers(random, 100)] * 6)
    assert copy_groups(copied).tolist() == list(range(100)) * 6
    assert copy_groups(TABLES["tied"](random, 500)).tolist() == list(range(500))
    for options in ({}, {"calibration_share": 0.5}):
        assert flagged(bo.OODDetector(**options).fit(copied), numbers(random, 500)) < 0.15


def test_the_default_finds_outliers_among_its_training_rows():
    x = numbers(np.random.default_rng(0), 400)
    x.loc[:3, "a"] = [7, -7, 10, -10]
    found = bo.OODDetector().fit_predict(x)
    assert (found[:4] == -1).all()
    assert 0.02 < (found == -1).mean() < 0.06
