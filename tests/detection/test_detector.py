from functools import partial

import numpy as np
import pandas as pd
import pytest
from gpytorch.kernels import RQKernel
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import pipeline as bo
from tests.detection.rates import rate_bounds
from tests.helpers import ROOT, mixed_table

FEATURES = ["mass", "temp delta", "site"]
TRAIN, NEW = mixed_table(), mixed_table(20, seed=1)


def fitted(*arguments, **options):
    return bo.OODDetector(*arguments, **options).fit(TRAIN[FEATURES], TRAIN["label"])


@pytest.mark.parametrize("model", ["local", "relu", "knn", "mahalanobis"])
def test_the_false_alarm_rate_holds_on_exchangeable_rows(model):
    # With 39 calibration rows, the rate is exactly 4/40 on average over training sets.
    random = np.random.default_rng(0)
    rates = []
    for seed in range(60):
        x = random.standard_t(4, (156 + 200, 3))
        detector = bo.OODDetector(model, false_alarm_rate=0.1, calibration_share=0.25, seed=seed).fit(x[:156])
        assessed = detector.assess(x[156:])
        assert assessed["flag"].equals(assessed["p_value"] <= 0.1)
        rates.append(assessed["flag"].mean())
    least, most = rate_bounds(39, 200, rate=0.1, fits=60)
    # A threshold that is one rank off lies beyond these.
    assert 3 / 40 < least <= np.mean(rates) <= most < 5 / 40
    assert detector.assess(x[156:] + 50)["flag"].all()


@pytest.mark.parametrize(
    "options",
    [
        {"model": "local"},
        {"model": "rbf"},
        {"model": bo.MLP("erf", depth=2)},
        {"model": "cosine", "max_exact_rows": 10, "inducing_points": 30},
        {"model": "knn"},
        {"model": "mahalanobis"},
        {"model": bo.MLP("relu", width=8), "inference": partial(bo.hmc, warmup=20, draws=10, max_doublings=0)},
    ],
)
@pytest.mark.filterwarnings("ignore::pipeline.support.errors.ConvergenceWarning")
def test_each_kind_predicts_flags_the_unfamiliar_and_survives_saving(tmp_path, options):
    detector = fitted(**options)
    assessed = detector.assess(NEW)
    assert (assessed["prediction"] == NEW["label"]).mean() >= 0.85
    assert detector.is_approximate_ == ("max_exact_rows" in options)
    assert detector.assess(NEW.assign(site="Lima"))["flag"].all()
    detector.save(tmp_path / "saved")
    retyped = NEW.iloc[:, ::-1].rename(columns=str.upper)
    pd.testing.assert_frame_equal(bo.load_detector(tmp_path / "saved").assess(retyped), assessed, rtol=1e-9)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_saved_detector_gives_the_scores_it_gave(version):
    rows = pd.read_csv(ROOT / f"tests/fixtures/detector-v{version}.csv")
    assessed = bo.load_detector(ROOT / f"tests/fixtures/detector-v{version}.safetensors").assess(rows)
    pd.testing.assert_frame_equal(assessed, rows[list(assessed)], rtol=1e-7)


def test_a_saved_detector_of_version_3_can_be_updated():
    detector = bo.load_detector(ROOT / "tests/fixtures/detector-v3.safetensors")
    heavy = mixed_table(60, seed=2).assign(mass=lambda rows: rows["mass"] + 10**5)
    assert detector.assess(heavy)["flag"].all()
    assert detector.update(heavy[:50], groups=range(100, 150)).assess(heavy[50:])["flag"].mean() < 0.5
    with pytest.raises(bo.InputError, match="saved without all its rows"):
        bo.load_detector(ROOT / "tests/fixtures/detector-v2.safetensors").update(heavy)


def test_a_kernel_of_ones_own_must_be_passed_again(tmp_path):
    detector = fitted(RQKernel())
    detector.save(tmp_path / "saved")
    with pytest.raises(bo.InputError, match="RQKernel of your own"):
        bo.load_detector(tmp_path / "saved")
    pd.testing.assert_frame_equal(bo.load_detector(tmp_path / "saved", RQKernel()).assess(NEW), detector.assess(NEW))


def test_a_damaged_detector_is_refused(tmp_path):
    path = tmp_path / "saved"
    fitted("knn").save(path)
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(bo.InputError, match="damaged"):
        bo.load_detector(path)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_the_estimator():
    check_estimator(bo.OODDetector(false_alarm_rate=0.2))
    x = np.random.default_rng(0).normal(size=(200, 5))
    steps = make_pipeline(PCA(3), bo.OODDetector()).fit(x, x[:, 0])
    assert steps.predict(np.stack([x.mean(0), 30 * steps[0].components_[0]])).tolist() == [1, -1]


@pytest.mark.parametrize(("model", "lowest"), [("auto", 0.0034), ("knn", 0.0067)])
def test_a_rate_that_the_rows_cannot_reach_is_refused_with_the_lowest_that_they_can(model, lowest):
    x, far = np.random.default_rng(0).normal(size=(300, 3)), [[50, 0, 0]]
    with pytest.raises(bo.InputError, match=f"The lowest rate that these allow is {lowest}"):
        bo.OODDetector(model, false_alarm_rate=0.001).fit(x)
    detector = bo.OODDetector(model, false_alarm_rate=lowest).fit(x)
    assert detector.predict(far) == [-1]
    detector.set_params(false_alarm_rate=0.001)
    for method in (detector.assess, detector.predict, detector.explain, detector.decision_function):
        with pytest.raises(bo.InputError, match="The lowest rate"):
            method(far)
    assert detector.score_samples(far) < detector.score_samples(x).min()


def test_a_fit_too_large_for_memory_is_refused_with_the_way_out():
    with pytest.raises(bo.InputError, match=r"needs about [\d,.]+ GB.*inducing points"):
        bo.OODDetector(max_exact_rows=10**7).fit(np.arange(10.0**6)[:, None])
