"""Every option takes effect or says that it has none, and a saved detector keeps its options."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.neighbors import KernelDensity

import pipeline as bo
from pipeline.inference.trained.trained_laplace import trained_laplace
from pipeline.inference.trained.training import Recipe
from tests.helpers import ROOT
from tests.outside.box import Box
from tests.outside.subset import Subset
from tests.release.record_second import SHORT_HMC, points, small_network

X, NEW = np.random.default_rng(0).normal(size=(2, 160, 3))
Y = (2 * X[:, 0]).round()


def scores(*arguments, y=None, **options):
    return bo.OODDetector(*arguments, **options).fit(X, y).assess(NEW)["score"]


@pytest.mark.parametrize("model", ["local", "knn"])
def test_neighbours_take_effect_and_must_be_a_count(model):
    usual = scores(model)
    assert scores(model, neighbours=5 if model == "knn" else 32).equals(usual)
    assert not np.allclose(scores(model, neighbours=64), usual, rtol=1e-6)
    with pytest.raises(bo.InputError, match="neighbours must be a whole number"):
        scores(model, neighbours=-3)


@pytest.mark.parametrize(
    ("model", "option", "value", "y"),
    [
        ("knn", "inference", bo.hmc, None),
        ("knn", "noise_variance", 1.0, None),
        ("mahalanobis", "neighbours", 3, None),
        ("rbf", "neighbours", 3, None),
        ("local", "relative", True, None),
        ("local", "inducing_points", 20, None),
        ("local", "hyperparameters", "fixed", None),
        ("erf", "noise_variance", 1.0, Y),
        (Box(), "relative", True, None),
        ("local", "task", "regression", None),
        ("local", "keep", ["typo"], None),
    ],
)
def test_an_option_without_effect_says_so_at_the_callers_line(model, option, value, y):
    with pytest.warns(UserWarning, match=f"{option}.* has no effect") as caught:
        found = scores(model, y=y, **{option: value})
    assert [warning.filename for warning in caught] == [__file__]
    assert found.equals(scores(model, y=y))


def test_rbf_is_the_gp_of_that_kernel_as_any_prior_is():
    assert scores("rbf").equals(scores(bo.rbf_kernel()))


@pytest.mark.parametrize("inference", [bo.local_gp, bo.exact_gp])
def test_a_gp_needs_no_target_and_a_network_does(inference):
    assert scores(inference=inference).equals(scores(inference=inference, y=Y))
    with pytest.raises(bo.InputError, match="needs a target"):
        scores("relu", inference=bo.hmc)


@pytest.mark.parametrize(
    "options",
    [
        {"seed": 3, "task": "regression", "calibration_share": 0.4, "neighbours": 9, "scaling": "shared"},
        {"model": bo.rbf_kernel(3.0), "hyperparameters": "fixed", "noise_variance": 0.5},
        {"model": bo.Sum(a=bo.matern_kernel(2.0), b=bo.MLP("erf")), "inference": partial(bo.local_gp, neighbours=7)},
        {"model": bo.MLP("relu", width=4), "inference": SHORT_HMC, "task": "regression", "seed": 1},
        {"model": "relu", "inference": partial(trained_laplace, recipe=Recipe(3)), "task": "regression"},
        {"inference": Subset(30)},
        {"model": Box(0.3), "false_alarm_rate": 0.1},
    ],
)
@pytest.mark.filterwarnings("ignore::pipeline.ConvergenceWarning", "error:.*has no effect")
def test_a_loaded_detector_fits_again_by_the_same_method(tmp_path, options):
    first = bo.OODDetector(**options).fit(X, Y)
    first.save(tmp_path / "saved")
    loaded = bo.load_detector(tmp_path / "saved")
    plain = {name: value for name, value in options.items() if name not in ("model", "inference")}
    assert plain.items() <= loaded.get_params().items()
    pd.testing.assert_frame_equal(clone(loaded).fit(X, Y).assess(NEW), first.assess(NEW))


def test_a_method_that_was_not_saved_is_never_replaced_by_another(tmp_path):
    bo.OODDetector(inference=lambda *problem: bo.exact_gp(*problem)).fit(X, Y).save(tmp_path / "saved")
    for path in (tmp_path / "saved", ROOT / "tests/fixtures/release-2/sampled.safetensors"):
        with pytest.raises(bo.InputError, match="set inference to fit again"):
            bo.load_detector(path).fit(X, Y)
    earlier = bo.load_detector(ROOT / "tests/fixtures/release-2/knn.safetensors")
    assert (earlier.model, earlier.neighbours, earlier.task) == ("knn", 3, "classification")


@dataclass
class Highest(bo.Scorer):
    """Holds scorers in a list, and a tensor."""

    members: list
    weights: torch.Tensor

    def learn(self, features, y, seed):
        states = [member.learn(features, y, seed) for member in self.members]
        return {f"{place} {name}": part for place, state in enumerate(states) for name, part in state.items()}

    def score(self, features):
        states = [{name[2:]: part for name, part in self.state.items() if name[0] == str(at)} for at in range(2)]
        found = [member.with_state(state).score(features) for member, state in zip(self.members, states, strict=True)]
        return (torch.stack(found, 1) * self.weights).amax(1)


def test_scorers_that_hold_scorers_are_saved(tmp_path):
    scorer = Highest([Box(0.2), Highest([Box(0.1), Box(0.4)], torch.ones(2))], torch.tensor([1.0, 0.5]))
    train, calibration, new = points()
    table = bo.OODDetector(scorer).fit(X)
    network = bo.NetworkDetector(small_network(), scorer).fit(train, calibration=calibration)
    for detector, x, model in ((table, NEW, None), (network, new, small_network())):
        detector.save(tmp_path / "saved")
        pd.testing.assert_frame_equal(bo.load_detector(tmp_path / "saved", model).assess(x), detector.assess(x))
    with pytest.raises(bo.InputError, match="KernelDensity cannot be saved"):
        bo.OODDetector(KernelDensity()).fit(X).save(tmp_path / "saved")


@dataclass
class Bounded(bo.Scorer):
    """The distance from zero, and `beyond` outside a ball."""

    radius: float
    beyond: float

    def learn(self, features, y, seed):
        return {}

    def score(self, features):
        return features.norm(dim=1).masked_fill(features.norm(dim=1) > self.radius, self.beyond)


@pytest.mark.parametrize(
    "scorer", [KernelDensity(kernel="epanechnikov", bandwidth=2.5), Bounded(3.7, np.inf), Bounded(3.7, np.nan)]
)
def test_a_score_that_is_not_finite_far_away_flags_the_row(scorer):
    detector = bo.OODDetector(scorer).fit(X)
    # The second row is within every column's range, so no guard helps.
    found = detector.assess(np.r_[[[50, 0, 0], 1.4 * X.max(0)], NEW])
    assert np.isfinite([detector.offset_, *found["score"]]).all()
    assert found["flag"][:2].all()
    assert found["flag"][2:].mean() < 0.12


def test_infinite_scores_of_ordinary_rows_are_reported_and_hide_no_far_row():
    with pytest.warns(UserWarning, match="infinite or NaN on .*% of ordinary rows"):
        detector = bo.OODDetector(Bounded(1.5, np.inf)).fit(X)
    assert detector.assess([[50, 0, 0]])["flag"].all()
    assert detector.assess(NEW)["flag"].mean() < 0.05
    with pytest.raises(bo.InputError, match="no calibration row a finite score"):
        bo.OODDetector(Bounded(0, np.nan)).fit(X)


@pytest.mark.parametrize("scorer", ["knn", "mahalanobis", "normalised_mahalanobis", "block_knn", Box()])
def test_named_layers_are_what_a_scorer_reads(scorer):
    network, (train, calibration, new) = small_network(), points()
    usual, named = (
        bo.NetworkDetector(network, scorer, layers=layers).fit(train, calibration=calibration)
        for layers in ("auto", ["0"])
    )
    assert not np.allclose(named.assess(new)["score"], usual.assess(new)["score"])
    torch.testing.assert_close(named.features(new), network[0](new).detach())
    torch.testing.assert_close(usual.features(new), network[:-1](new).detach())


def test_a_networks_options_without_effect_say_so():
    network, (train, calibration, _) = small_network(), points()
    for scorer in ("energy", "confidence", "laplace"):
        with pytest.warns(UserWarning, match="layers has no effect"):
            bo.NetworkDetector(network, scorer, layers=["0"]).fit(train, calibration=calibration)
    validation = train, torch.arange(80) % 3
    with pytest.warns(UserWarning, match="validation has no effect"):
        bo.NetworkDetector(network).fit(train, calibration=calibration, validation=validation)
    with warnings.catch_warnings(action="error"):
        bo.NetworkDetector(network, "rgpr", layers=["0"]).fit(train, calibration=calibration, validation=validation)
