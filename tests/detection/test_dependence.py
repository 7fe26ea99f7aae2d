"""Rows that belong together are found unaided, and independent rows are left as they are."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_iris, load_wine, make_blobs, make_moons
from torch import nn

import pipeline as bo
from pipeline.detection.dependence.near_duplicates import near_duplicate_sets
from tests.detection.rates import flagged
from tests.detection.tables import INDEPENDENT, numbers, series, subjects

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def shuffled(x):
    return x.sample(frac=1, random_state=0)


def visits(random, people, each=6, columns=6, spread=0.1):
    """The rows, and whose each is."""
    whose = random.permutation(np.repeat(np.arange(people), each))
    return random.normal(size=(people, columns))[whose] + spread * random.normal(size=(len(whose), columns)), whose


def sets_in(x):
    return near_duplicate_sets([torch.as_tensor(np.array(x, float))], np.arange(len(x)), 0)


def numbered(random, rows, first):
    return subjects(random, rows, 6).assign(subject=first + np.arange(rows) // 6)


DEPENDENT = {
    "in order": (lambda random, _: subjects(random, 900, 6).drop(columns="subject"), "latest ones|whole sets"),
    "shuffled": (lambda random, _: shuffled(subjects(random, 900, 6).drop(columns="subject")), "near-duplicates"),
    "named": (lambda random, _: shuffled(subjects(random, 900, 6)), "the same 'subject'"),
    "numbered": (lambda random, draw: shuffled(numbered(random, 900, 150 * draw)), "the same 'subject'"),
    "dated": (lambda random, _: shuffled(series(random, 2000, 0.98)), "close in 'when'"),
    "a series": (lambda random, _: series(random, 2000, 0.98).drop(columns="when"), "Neighbouring inputs"),
    "pairs": (lambda random, _: pd.DataFrame(visits(random, 400, 2, spread=0.05)[0]), "near-duplicates"),
    "sets of 40": (lambda random, _: pd.DataFrame(visits(random, 30, 40)[0]), "near-duplicates"),
    "two columns": (lambda random, _: pd.DataFrame(visits(random, 150, 6, 2, 0.01)[0]), "near-duplicates"),
}


@pytest.mark.parametrize("kind", DEPENDENT)
def test_the_rate_holds_unaided_and_a_line_says_how(kind, tmp_path):
    (make, words), random, rates = DEPENDENT[kind], np.random.default_rng(0), []
    for _ in range(2):
        with pytest.warns(UserWarning, match=words):
            x = make(random, 0)
            detector = bo.OODDetector().fit(x)
        rates += [flagged(detector, make(random, draw)) for draw in (1, 2)]
    assert np.mean(rates) < 0.1
    new = make(random, 3)
    assert flagged(detector, new.assign(**{"a": new["a"] + 10}) if "a" in new else new + 10) > 0.95
    detector.save(tmp_path / "saved")
    assert bo.load_detector(tmp_path / "saved").how_calibrated_ == detector.how_calibrated_
    # The same rows, declared independent, show what is at stake.
    assert flagged(bo.OODDetector().fit(x, groups=np.arange(len(x))), new) > 0.15


@pytest.mark.parametrize(("make", "given"), [(subjects, {"groups": "subject"}), (series, {"time": "when"})])
def test_a_column_that_is_found_serves_as_if_it_were_given(make, given):
    random = np.random.default_rng(0)
    x, new = shuffled(make(random, 900)), make(random, 300)
    found, told = bo.OODDetector().fit(x), bo.OODDetector().fit(x, **given)
    pd.testing.assert_frame_equal(found.assess(new), told.assess(new))
    assert found.drift(new).p_value == told.drift(new).p_value
    before = found.how_calibrated_
    for more in (new, new.drop(columns=list(given.values()))):
        assert found.update(more).how_calibrated_ == before


def test_calibration_rows_and_a_wish_for_a_feature_overrule_what_is_found():
    x = shuffled(subjects(np.random.default_rng(0), 900))
    assert bo.OODDetector().fit(x[:600], calibration=x[600:]).how_calibrated_ == ""
    assert "'subject'" not in bo.OODDetector(categorical=["subject"]).fit(x).how_calibrated_
    with pytest.raises(bo.InputError, match="also training rows"):
        bo.OODDetector().fit(x, calibration=x[:300])


def products(random, rows):
    kinds = random.integers(12, size=rows)
    names = np.array([f"product {letter}" for letter in "abcdefghijkl"])
    return (numbers(random, rows) + 5 * numbers(np.random.default_rng(7), 12).to_numpy()[kinds]).assign(
        kind=names[kinds]
    )


OTHERS = {
    "two columns": lambda random, rows: numbers(random, rows, 2),
    "sorted by a column": lambda random, rows: numbers(random, rows, 2).sort_values("a"),
    "rings": lambda random, rows: bo.two_rings(train_size=rows).x_train,
    "moons": lambda random, rows: make_moons(rows, noise=0.01, random_state=0)[0],
    "ten clusters": lambda random, rows: make_blobs(rows, 8, centers=10, random_state=0)[0],
    "levels": lambda random, rows: np.c_[random.integers(2, size=(rows, 6)), random.normal(size=(rows, 2))],
    "kinds of product": products,
}


@pytest.mark.parametrize("kind", INDEPENDENT | OTHERS)
def test_independent_rows_are_calibrated_one_by_one(kind):
    assert bo.OODDetector().fit((INDEPENDENT | OTHERS)[kind](np.random.default_rng(0), 600)).how_calibrated_ == ""


@pytest.mark.parametrize("load", [load_wine, load_iris])
def test_a_table_that_is_sorted_by_class_is_no_series(load):
    x, y = load(return_X_y=True)
    for rows, target in ((x, y), (x[y < 2], y[y < 2]), (x[y < 2], None)):
        assert bo.OODDetector().fit(rows, target).how_calibrated_ == ""


def test_series_that_are_sorted_by_class_hold_out_the_end_of_each():
    random = np.random.default_rng(0)
    x = pd.concat([series(random, 1500, 0.98).drop(columns="when") + shift for shift in (0, 20, 40)])
    detector = bo.OODDetector().fit(x, np.repeat(["low", "middle", "high"], 1500))
    assert detector.how_calibrated_.startswith("Neighbouring inputs")
    assert flagged(detector, x[:500] + 10) == 1


@pytest.mark.parametrize("people", [150, 1500], ids=["one block", "several blocks"])
def test_subjects_stay_whole_and_few_are_merged(people):
    x, whose = visits(np.random.default_rng(0), people, columns=10)
    sets = pd.Series(sets_in(x))
    assert sets.groupby(whose).nunique().eq(1).mean() > 0.98
    assert sets.nunique() > 0.8 * people


def test_links_never_chain_most_rows_into_one_set():
    x, _ = visits(np.random.default_rng(0), 300, columns=2, spread=0.005)
    assert np.bincount(sets_in(x)).max() <= len(x) / 8


def test_drift_follows_the_sets():
    random = np.random.default_rng(0)
    detector = bo.OODDetector().fit(visits(random, 150)[0])
    assert sum(detector.drift(visits(random, 100)[0]).p_value <= 0.05 for _ in range(10)) <= 2
    assert detector.drift(visits(random, 100)[0] + 1).p_value < 0.01


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 3)).double()


def test_a_networks_calibration_inputs_are_scored_without_their_twins():
    random = np.random.default_rng(0)
    x, new = visits(random, 200)[0], visits(random, 200)[0]
    with pytest.warns(UserWarning, match="sets of near-duplicates"):
        detector = bo.NetworkDetector(network()).fit(x[:800], x[800:])
    assert flagged(detector, new) < 0.1 < 0.9 < flagged(detector, 20 * new)
    assert sum(detector.drift(visits(random, 100)[0]).p_value <= 0.05 for _ in range(10)) <= 2
    assert flagged(bo.NetworkDetector(network()).fit(x[:800], x[800:], groups=range(800)), new) > 0.5


def test_a_network_takes_groups_or_time_in_place_of_calibration():
    random = np.random.default_rng(0)
    x, whose = visits(random, 200)
    for given in ({"groups": whose}, {"time": whose}):
        assert flagged(bo.NetworkDetector(network()).fit(x, **given), visits(random, 200)[0]) < 0.1
    with pytest.raises(bo.InputError, match="groups has 5 entries, and there are 1,200 inputs"):
        bo.NetworkDetector(network()).fit(x, groups=whose[:5])
    with pytest.raises(bo.InputError, match="also train"):
        bo.NetworkDetector(network()).fit(x, x)


def test_independent_inputs_of_a_network_get_no_warning():
    x = np.random.default_rng(0).normal(size=(900, 6))
    with warnings.catch_warnings(action="error"):
        assert bo.NetworkDetector(network()).fit(x[:600], x[600:]).how_calibrated_ == ""
