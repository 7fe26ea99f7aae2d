"""The false-alarm rate and drift's level, on rows as they really come."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

import pipeline as bo
from pipeline.detection.calibration.conformal import Calibration
from pipeline.detection.calibration.grouping import GROUPS, TIME, Grouping
from tests.detection.rates import flagged, rate_bounds
from tests.detection.tables import INDEPENDENT, KINDS, copied, numbers, on_presets, series, subjects

BATCHES = (1, 20, 100, 500, 500, 500)
# Dependent rows have no exact law. This is twice the rate.
MOST_WHERE_DEPENDENT = 0.1


def fitted(x, **arguments):
    """The default detector, and all that it warns of."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        detector = bo.OODDetector().fit(x, **arguments)
    return detector, " ".join(str(warning.message) for warning in caught if warning.category is UserWarning)


def test_the_bounds_exclude_twice_the_rate():
    least, most = rate_bounds(600, 1000)
    assert 0.01 < least < 0.05 < most < 0.1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_rate_and_the_level_of_drift_hold(kind):
    make, arguments = KINDS[kind]
    random = np.random.default_rng(0)
    # Each has 600 calibration rows.
    cross_validated = bo.OODDetector().fit(make(random, 600), **arguments)
    split = bo.OODDetector(calibration_share=0.5).fit(make(random, 1200), **arguments)
    rates = [flagged(detector, make(random, 1000)) for detector in (cross_validated, split)]
    if kind in INDEPENDENT:
        assert max(rates) <= rate_bounds(600, 1000)[1]
        assert np.mean(rates) <= rate_bounds(600, 1000, fits=2)[1]
    # Ties and caution lower the rate, but a detector that flags nothing is of no use.
    assert 0.005 < np.mean(rates) < MOST_WHERE_DEPENDENT
    p_values = [detector.drift(make(random, rows)).p_value for detector in (cross_validated, split) for rows in BATCHES]
    assert np.sum(np.array(p_values) <= 0.05) <= binom.isf(0.01, len(p_values), 0.05)


@pytest.mark.parametrize("kind", ["presets", "copies", "subjects", "series"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_caution_leaves_faults_and_drift_visible_and_training_rows_do_not_drift(kind):
    make, arguments = KINDS[kind]
    random = np.random.default_rng(0)
    x = make(random, 1500)
    detector = bo.OODDetector().fit(x, **arguments)
    new = make(random, 1000)
    assert detector.drift(x).p_value > 0.5
    assert flagged(detector, new.assign(a=new["a"] + 10)) > 0.95
    assert detector.drift(new.assign(a=new["a"] + 2)).p_value < 0.01


@pytest.mark.parametrize("model", ["auto", "mahalanobis", "erf"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_presets_that_a_scorer_finds_odd_count_as_often_as_they_come(model):
    random = np.random.default_rng(0)
    detectors = [bo.OODDetector(model, calibration_share=0.25).fit(on_presets(random, 800, scale=4)) for _ in range(4)]
    assert np.mean([flagged(detector, on_presets(random, 1000, scale=4)) for detector in detectors]) < 0.06


def test_few_distinct_rows_are_called_too_few():
    random = np.random.default_rng(0)
    detector, warned = fitted(pd.concat([numbers(random, 19)] * 8))
    assert "too few rows" in warned
    assert flagged(detector, numbers(random, 500)) < 0.2
    with pytest.raises(bo.InputError, match="takes 19 calibration rows, and there are 12"):
        fitted(pd.concat([numbers(random, 12)] * 40))


def test_repeats_are_named_and_can_be_declared_independent():
    x = copied(np.random.default_rng(0), 300)
    assert "cannot tell whether they are copies" in fitted(x)[1]
    assert fitted(x, groups=np.arange(300))[1] == ""


def test_frequent_combinations_of_levels_are_no_copies():
    city = np.random.default_rng(0).integers(12, size=1000)
    x = pd.DataFrame({name: [f"{name} {number}" for number in city] for name in ("city", "code", "region")})
    detector, warned = fitted(x)
    assert (warned, flagged(detector, x.assign(code="code 3")[city != 3])) == ("", 1)


def test_independent_rows_get_no_warning_even_sorted_by_class():
    random = np.random.default_rng(0)
    x = numbers(random, 600) + np.repeat([0, 6, 12], 200)[:, None]
    assert fitted(x.assign(shop=random.choice([f"shop {at}" for at in range(15)], 600)))[1] == ""


def test_too_few_groups_are_named_with_what_they_showed():
    x = subjects(np.random.default_rng(0), 600, size=100)
    assert "held-out groups had" in fitted(x, groups="subject")[1]
    with pytest.raises(bo.InputError, match="groups has 1 distinct"):
        bo.OODDetector().fit(x[:100], groups="subject")


def test_groups_and_time_may_be_names_or_values_and_are_no_features():
    x = series(np.random.default_rng(0), 300).sample(frac=1, random_state=0)
    expected = fitted(x, time="when")[0].assess(x.drop(columns="when"))
    for time in (x["when"], x["when"].dt.strftime("%d.%m.%Y %H:%M").tolist(), x.index.to_numpy()):
        pd.testing.assert_frame_equal(fitted(x.drop(columns="when"), time=time)[0].assess(x), expected)
    assert Grouping.of(["b", "a", "B", "c"], [5, 3, 1, 9]).labels.tolist() == [0, 1, 0, 2]


def test_given_calibration_rows_set_the_threshold():
    random = np.random.default_rng(0)
    detector = bo.OODDetector().fit(numbers(random, 200), calibration=2 * numbers(random, 399))
    assert detector.assess(numbers(random, 1) + 50)["p_value"][0] == 1 / 400
    assert flagged(detector, 2 * numbers(random, 2000)) == pytest.approx(0.05, abs=0.025)
    assert flagged(detector, numbers(random, 2000)) < 0.002


def test_design_effects_match_their_closed_forms():
    random = np.random.default_rng(0)
    labels = np.arange(20_000) // 10
    values = random.normal(size=2000)[labels] + random.normal(size=20_000)
    # Ranks of normals with correlation ρ have (6/π) arcsin(ρ/2).
    within = 6 / np.pi * np.arcsin(0.25)
    assert Grouping(labels, GROUPS).design_effect(values[:, None]) == pytest.approx(1 + 9 * within, rel=0.05)
    values = lfilter([1], [1, -0.8], random.normal(size=20_000))
    expected = 1 + 2 * np.sum(6 / np.pi * np.arcsin(0.8 ** np.arange(1, 99) / 2))
    assert Grouping(np.arange(20_000), TIME).design_effect(values[:, None]) == pytest.approx(expected, rel=0.15)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_rows_that_tell_no_more_than_their_groups_reach_no_smaller_p_values_than_those():
    random = np.random.default_rng(0)
    centres = numbers(random, 80)
    x = centres.loc[centres.index.repeat(10)].reset_index(drop=True)
    detector = bo.OODDetector("knn", calibration_share=0.5).fit(x, groups=np.arange(800) // 10)
    p_values = detector.assess(numbers(random, 4000))["p_value"]
    # 40 groups are held out. A row that one of them outscores has p = 2/41, and not the 11/401 of its ten rows.
    outscored = p_values[p_values > p_values.min()]
    assert outscored.min() == pytest.approx(2 / 41, abs=0.008)


def test_a_recurring_row_raises_the_threshold_by_its_share():
    plain = Calibration.stored(np.arange(1.0, 100))
    assert plain.threshold(0.05) == plain.with_recurring(np.zeros(1), np.array([0.3])).threshold(0.05) == 95
    # 3% lie above everything, and so of the other 97%, only 2 in 100 may be flagged.
    assert plain.with_recurring(np.array([500.0]), np.array([0.03])).threshold(0.05) == 98
