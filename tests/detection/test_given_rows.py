"""What a program may hand to the estimator, and what a user's kernel gets to see."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from gpytorch.kernels import MaternKernel, RBFKernel
from sklearn.ensemble import IsolationForest

import pipeline as bo
from pipeline.inference.trained.trained_laplace import trained_laplace
from pipeline.inference.trained.training import Recipe
from pipeline.inputs.user_data import table
from tests.helpers import knn_detector, mixed_table

ROWS = mixed_table()[["mass", "temp delta", "site"]]
X = np.random.default_rng(0).normal(size=(100, 3))
Y = np.sin(X[:, 0])
pytestmark = pytest.mark.filterwarnings("ignore::pipeline.support.errors.ConvergenceWarning")


def test_one_row_may_be_a_dict_a_series_or_a_list():
    detector = bo.OODDetector(seed=np.int64(1), inducing_points=np.int64(9)).fit(ROWS)
    expected = detector.assess(ROWS)["score"][3]
    for row in (ROWS.loc[3].to_dict(), ROWS.loc[3], [ROWS.loc[3].tolist()], ROWS[3:4].to_dict("list")):
        assert detector.assess(row)["score"].item() == pytest.approx(expected)
    assert detector.assess(ROWS[:0]).empty


@pytest.mark.parametrize("names", [[0, 1, 2], [400.0, 500.5, 600.0], pd.date_range("2024-01-01", periods=3)])
def test_columns_match_by_name_whatever_its_type(names):
    frame = pd.DataFrame(X * [1, 10, 100], columns=names)
    detector = bo.OODDetector("knn").fit(frame)
    retyped = frame.rename(columns=lambda name: str(name).removesuffix(".0").removesuffix(" 00:00:00"))
    for rows in (frame.iloc[:, ::-1], retyped.iloc[:, ::-1], frame.to_numpy(), torch.tensor(frame.to_numpy())):
        pd.testing.assert_frame_equal(detector.assess(rows), detector.assess(frame))


def test_numbers_as_text_are_numbers_and_repeated_codes_stay_categories():
    frame = pd.DataFrame({"a": X[:, 0], "zip": ["10115", "10117"] * 50})
    detector, from_text = (bo.OODDetector("knn").fit(rows) for rows in (frame, frame.astype(str)))
    pd.testing.assert_frame_equal(from_text.assess(frame), detector.assess(frame))
    assert detector.assess(frame.assign(zip="10116"))["flag"].all()


def test_an_array_for_a_detector_whose_columns_were_sorted_gets_a_warning(tmp_path):
    ROWS.to_csv(tmp_path / "t.csv", index=False)
    data = table(tmp_path / "t.csv")
    knn_detector(data).save(tmp_path / "saved")
    with pytest.warns(UserWarning, match="taken as 'mass', 'site', 'temp delta'"):
        bo.load_detector(tmp_path / "saved").assess(data.x.to_numpy())


def test_a_kernel_sees_the_users_features_alone():
    detector = bo.OODDetector(bo.MLP("relu"), scaling="none", hyperparameters="fixed").fit(X)
    gp = bo.exact_gp(bo.MLP("relu"), detector._detector.scorer.gp.x, np.zeros(75), bo.Gaussian(0.1))
    np.testing.assert_allclose(detector.assess(X)["score"], gp.predict(X).variance)
    lengthscales = bo.OODDetector(RBFKernel(ard_num_dims=3)).fit(X, Y)._detector.scorer.gp.kernel.lengthscale[0]
    assert lengthscales[0] < lengthscales[1:].min() / 5
    with pytest.raises(bo.InputError, match="cannot take 3 features"):
        bo.OODDetector(RBFKernel(ard_num_dims=2)).fit(X)


@pytest.mark.parametrize("model", [MaternKernel(active_dims=[0]), bo.periodic_kernel(), "erf", IsolationForest()])
def test_an_unseen_category_is_flagged_whatever_the_scorer_attends_to(model):
    assert bo.OODDetector(model).fit(ROWS).assess(ROWS.assign(site="Lima"))["flag"].all()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "options",
    [
        lambda: {"model": bo.rbf_kernel()},
        lambda: {"model": "cosine", "max_exact_rows": 10, "inducing_points": 10},
        lambda: {"model": bo.MLP(torch.sin, width=3), "inference": partial(bo.hmc, warmup=3, draws=4, max_steps=2)},
        lambda: {"model": bo.MLP(width=3), "inference": partial(bo.nuts, warmup=3, draws=4, max_tree_depth=2)},
        lambda: {"model": "relu", "inference": partial(trained_laplace, recipe=Recipe(epochs=3), residual_variance=1)},
    ],
)
def test_fitting_works_in_any_gradient_mode(mode, options):
    expected = bo.OODDetector(**options()).fit(X, Y).assess(X)
    with mode():
        pd.testing.assert_frame_equal(bo.OODDetector(**options()).fit(torch.tensor(X), Y).assess(X), expected)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_tuning_and_langevin_steps_work_in_any_gradient_mode(mode):
    network = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))

    def results():
        data = torch.tensor(X), torch.tensor(Y > 0).long()
        tuned = bo.rgpr(bo.last_layer_laplace(network, data), data, validation=data)
        gp = bo.exact_gp(bo.rbf_kernel(), data[0], Y, bo.Gaussian())
        return tuned.variances, bo.reverse_test(gp, data[0], data[0], (-5, 5), count=5, steps=4).samples.x

    expected = results()
    with mode():
        torch.testing.assert_close(results(), expected)


def test_a_column_of_vectors_can_be_ignored():
    random = np.random.default_rng(0)
    plain = pd.DataFrame(random.normal(size=(80, 2)), columns=["a", "b"])
    with_vectors = plain.assign(embedding=list(random.normal(size=(80, 3))))
    ignoring = bo.OODDetector("knn", ignore=["embedding"]).fit(with_vectors)
    pd.testing.assert_frame_equal(ignoring.assess(with_vectors), bo.OODDetector("knn").fit(plain).assess(plain))
