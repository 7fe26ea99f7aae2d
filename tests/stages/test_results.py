"""Each stage's result, against a closed form or another library. The audit and the classifier table have own files."""

import numpy as np
import pytest
import torch
from hydra import compose, initialize_config_dir
from omegaconf import open_dict
from scipy.stats import spearmanr
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import roc_auc_score

from pipeline.datasets.synthetic import gaussian_mixture
from pipeline.run.jobs.plan import Request, make_plan
from pipeline.run.results.replicates import Replicates
from tests.helpers import ROOT

MIXTURE = gaussian_mixture()
SHORT_HMC = ["model=cosine", "inference=hmc", "inference.max_doublings=0", "dataset.train_size=6"]


@pytest.fixture
def run(tmp_path):
    """Runs a stage without the runner. Returns a function that picks its metrics, and its arrays."""

    def run_stage(stage, *words):
        overrides = [f"stage={stage}", "budget.grid=15", f"paths.outputs={tmp_path}", f"paths.data={tmp_path}", *words]
        with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
            config = compose("config", overrides, return_hydra_config=True)
        choices = dict(config.hydra.runtime.choices)
        with open_dict(config):
            del config["hydra"]
        plan = make_plan(Request(config, choices, overrides, []))
        result = plan.stages[0](plan.context)
        frame = Replicates.of({0: result.metrics}).means

        def pick(metric, **labels):
            return frame[(frame[["metric", *labels]] == [metric, *labels.values()]).all(axis=1)]["value"].item()

        return pick, result.arrays

    return run_stage


def peer(data, noise=0.02):
    return GaussianProcessRegressor(RBF(), alpha=noise, optimizer=None).fit(data.x_train, data.y_train)


def peer_auroc(data, region):
    std = peer(data).predict(torch.cat([data.x_test, data.ood[region]]), return_std=True)[1]
    return roc_auc_score(np.arange(len(std)) >= len(data.x_test), std)


def test_maps(run):
    pick, arrays = run("maps")
    np.testing.assert_allclose(arrays["rbf_exact_std"], peer(MIXTURE).predict(arrays["grid"], True)[1], atol=1e-7)
    assert pick("auroc", ood_set="near") == pytest.approx(peer_auroc(MIXTURE, "near"))
    assert pick("log_evidence") == pytest.approx(peer(MIXTURE).log_marginal_likelihood())
    assert pick("edge_std_ratio") == pytest.approx(1)


def test_scores(run):
    pick, _ = run("scores", "stage.repeats=2", "seed=1")
    expected = np.mean([peer_auroc(gaussian_mixture(seed), "near") for seed in (2, 3)])
    assert pick("auroc", ood_set="near") == pytest.approx(expected)


def test_generalisation(run):
    pick, _ = run("generalisation", "stage.repeats=1")
    assert pick("log_evidence") == pytest.approx(peer(MIXTURE).log_marginal_likelihood())
    exponent = 2 * pick("risk") + (pick("kl") + np.log(20)) / 20
    assert pick("bound") == pytest.approx((1 - np.exp(-exponent)) / (1 - np.exp(-2)))


def test_density_link(run):
    pick, _ = run("density_link")
    beta = np.linalg.solve(RBF()(MIXTURE.x_train) + 0.02 * np.eye(20), RBF()(MIXTURE.x_train, MIXTURE.x_test))
    assert pick("negative_beta_share") == pytest.approx((beta < 0).mean())
    assert pick("rank_correlation") < -0.95


def test_prior_spread(run):
    # One ReLU layer has k(x, x) = 1 + (1 + ‖x‖²/2)/2: 1.5 at the origin, and 51.5 in the corners.
    assert run("prior_spread", "model=relu")[0]("prior_std_ratio") == pytest.approx((51.5 / 1.5) ** 0.5)


def test_kernel_against_distance(run):
    pick, _ = run("kernel_against_distance")
    assert (pick("rank_correlation"), pick("unexplained_share")) == pytest.approx((-1, 0))
    # With a period far below the points' spacing, the kernel has nothing to do with distance.
    assert run("kernel_against_distance", "model=periodic", "model.period=0.01")[0]("unexplained_share") > 0.9
    products = (MIXTURE.x_train @ MIXTURE.x_train.T)[np.triu_indices(20, 1)]
    expected = spearmanr(torch.pdist(MIXTURE.x_train), products).statistic
    assert run("kernel_against_distance", "model=linear")[0]("rank_correlation") == pytest.approx(expected)


def test_monte_carlo_error(run):
    pick, _ = run("monte_carlo_error", "model=relu", "stage.draws=[100,10000]", "stage.repeats=60")
    assert pick("error_slope") == pytest.approx(-0.5, abs=0.1)


def test_spline_kernel(run):
    assert run("spline_kernel")[0]("growth_exponent") == pytest.approx(3)


def test_two_hypotheses(run):
    pick, _ = run("two_hypotheses", "dataset=regression_1d")
    # The two functions lie at most 3 apart.
    assert pick("largest_std", setting="prior") == pytest.approx(1.5, abs=0.01)
    assert pick("probability_of_truth", setting="prior") == 0.5
    assert pick("largest_std", setting="posterior") < 1e-9


def test_ridgelet(run):
    pick, _ = run("ridgelet", "stage.draws=60")
    assert pick("increment_variance", model="rbf", setting="outside") == pytest.approx(2 - 2 * np.exp(-0.5))
    assert 0.3 < pick("increment_variance", model="ridgelet", setting="inside") < 1
    assert pick("increment_variance", model="ridgelet", setting="outside") < 0.03


def test_certain_regions(run):
    pick, arrays = run("certain_regions", "dataset=rings", "model=cosine", "likelihood.variance=0.01")
    radii = arrays["cosine_released_samples"].norm(dim=1)
    share = (((radii - 3.5).abs() <= 0.5) | ((radii - 8.5).abs() <= 0.5)).double().mean()
    assert pick("share_inside", setting="released") == pytest.approx(share)
    assert share > 0.7 > 0.3 > pick("share_inside", setting="text")


def test_certain_images(run):
    words = ["dataset=split_mnist", "dataset.train_size=60", "model.lengthscale=5", "stage.count=8", "stage.steps=20"]
    pick, arrays = run("certain_images", *words)
    assert arrays["rbf_samples"].shape == (8, 784)
    # The chains start at training images, which the GP is surer of than of new ones.
    assert pick("sample_mean_std") < pick("test_mean_std")
    assert pick("mmd", model="rbf") > pick("mmd", model="training images")


def test_image_planes(run):
    pick, arrays = run("image_planes", "dataset=split_mnist", "dataset.train_size=60", "model.lengthscale=5")
    alpha, beta, gamma, _ = arrays["test image_images"]
    assert pick("distance_to_training", setting="test image") == pytest.approx(float((gamma - alpha).norm()))
    assert (gamma - alpha).norm() <= (gamma - beta).norm()
    assert pick("least_std_at_training_images", setting="test image") < 0.02**0.5
    assert pick("std_at_gamma", setting="test image") > 0.8
    assert pick("remoteness_of_least_std", setting="test image") < 0.25


def test_continual(run):
    pick, _ = run("continual", "experiment=fig_s9", "~inferences.hmc")
    joint, replayed, forgotten = (pick("first_task_mse", setting=s) for s in ("joint", "replay, released", "no replay"))
    assert max(joint, replayed) < forgotten / 10


def test_confidence_maps(run):
    pick, _ = run("confidence_maps", "dataset=blobs", "model=relu", "stage.recipe.epochs=40")
    assert pick("test_accuracy", inference="map") > 0.99
    assert pick("limit_confidence", inference="map") == pytest.approx(1)
    assert pick("limit_confidence", inference="rgpr") == pytest.approx(1 / 4, abs=1e-3)
    near = pick("confidence", inference="rgpr")
    assert pick("far_less_near", inference="rgpr") == pytest.approx(1 / 4 - near, abs=1e-3)


def test_residual_maps(run):
    pick, _ = run("residual_maps", "stage.residual_variance=2")
    far = MIXTURE.ood["far"]
    standardised = (far - MIXTURE.x_train.mean(0)) / MIXTURE.x_train.std(0, correction=0)
    variance = peer(MIXTURE).predict(far, True)[1] ** 2 + 2 * (standardised.abs() ** 3).mean(1).numpy() / 3
    assert pick("mean_std", inference="exact_rgpr", ood_set="far") == pytest.approx(np.sqrt(variance).mean())


def test_width_limit(run):
    pick, _ = run("width_limit", *SHORT_HMC, "stage.widths=[3,200]", "stage.grid=9")
    assert pick("distance", setting="width 200") < min(0.02, pick("distance", setting="width 3") / 3)


def test_sampler_agreement(run):
    words = ["+inference@inferences.nuts=nuts", "inferences.nuts.chains=2", "~stage.likelihoods.classification"]
    pick, _ = run("sampler_agreement", *SHORT_HMC, "model.width=20", "inferences.nuts.max_tree_depth=4", *words)
    assert pick("largest_z") < 4.5
    assert pick("distance") < 0.05
