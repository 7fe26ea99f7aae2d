"""Modules, weight priors and ten classes, by config."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

import pipeline as bo
from pipeline.core.types import Metric
from pipeline.datasets.images import load_images
from pipeline.run.results.replicates import Replicates
from pipeline.stages import maps
from pipeline.support import progress
from tests.helpers import ROOT, mixed_table, write_config

BLOCK = """
_target_: pipeline.BayesianNetwork
module: {_target_: tests.outside.networks.Block, width: 6}
distribution:
  "0": laplace
  "*.bias": {_target_: torch.distributions.Cauchy, loc: 0.0, scale: 1.0}
"""
SAMPLED = ["--config-dir", "mine", "budget=smoke", "inference=hmc"]


@pytest.fixture(autouse=True)
def configs(tmp_path):
    write_config(tmp_path / "mine", "model/block", BLOCK)
    write_config(tmp_path / "mine", "inference/other", "_target_: tests.outside.networks.other_tool")
    write_config(tmp_path / "mine", "inference/subset", (ROOT / "tests/outside/conf/inference/subset.yaml").read_text())


def test_a_module_gets_a_map_a_bound_and_its_chains_and_the_same_numbers_again(run):
    first, second = (run(*SAMPLED, "model=block", "likelihood.variance=learned", f"paths.outputs={n}") for n in "ab")
    assert set(first.figures) == {"map", "chains"}
    assert {"auroc", "bound", "r_hat", "noise_variance"} <= set(first.metrics["metric"])
    assert first.metrics["value"].equals(second.metrics["value"])


def test_a_sweep_over_a_modules_settings_skips_its_exact_kernel(run):
    module = ["model=module", "model.module._target_=tests.outside.networks.Block", "model.hierarchical=true,false"]
    result = run("-m", "budget=smoke", *module, "inference=hmc,exact", "stage=scores", "stage.repeats=1")
    aurocs = result.metrics.query("metric == 'auroc' and ood_set == 'near'")
    assert (list(aurocs["inference"]), aurocs["value"].nunique()) == (["hmc", "hmc"], 2)


def test_an_audit_tries_a_module(run):
    mixed_table().to_csv("table.csv", index=False)
    data = ["experiment=audit", "dataset.path=table.csv", "dataset.target=label"]
    result = run(*SAMPLED, *data, "+model@models.block=block", "stage.network=block", "stage.choose=hmc")
    assert set(result.metrics.query("model == 'block'")["inference"]) == {"hmc"}


def test_another_tools_draws_get_the_tables(run):
    result = run("--config-dir", "mine", "inference=other", "stage.grid=5")
    assert {"auroc", "r_hat"} <= set(result.metrics["metric"])
    assert "chains" in result.figures


def test_a_floor_comes_from_a_methods_draws_or_is_left_out(run):
    methods = ["+inference@inferences.other=other", "+inference@inferences.subset=subset"]
    words = ["dataset=gmm", "model=relu", "stage=approximations", *methods]
    floors = run(*SAMPLED, *words).metrics.query("metric == 'distance_floor' and ood_set == ''")
    assert list(floors["inference"]) == ["hmc", "other"]


@pytest.mark.parametrize(("is_shared", "scales"), [(True, 1), (False, 3)])
def test_maps_share_a_colour_scale_on_request(run, monkeypatch, is_shared, scales):
    drawn = []
    monkeypatch.setattr(maps, "shared_legend", drawn.append)
    models = [f"+model@models.{name}={name}" for name in ("rbf", "relu", "erf")]
    run(*models, "stage.grid=5", f"stage.shared_scale={is_shared}")
    images = [image for ax in drawn[0].axes for image in ax.get_images()]
    assert len({image.get_clim() for image in images}) == scales
    assert all(image.get_array().max() <= image.get_clim()[1] for image in images)


def test_ten_classes_are_kernel_ridge_regression_on_lee_et_als_targets(run):
    result = run("dataset=mnist", "model=linear", "dataset.train_limit=200", "dataset.same_norm=true")
    train, test = (
        load_images("mnist", split, "absent", limit=limit) for split, limit in (("train", 200), ("test", None))
    )
    x, x_test = (images.pixels.flatten(1).double().numpy() for images in (train, test))
    x, x_test = (28 * rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (x, x_test))
    predicted = KernelRidge(alpha=0.02).fit(x, np.eye(10)[train.labels] - 0.1).predict(x_test).argmax(1)
    accuracy = result.metrics.query("metric == 'test_accuracy'")["value"].item()
    assert accuracy == pytest.approx((predicted == test.labels.numpy()).mean())


def test_a_job_too_large_for_the_memory_is_refused_before_it_starts(run, monkeypatch):
    monkeypatch.setattr("pipeline.support.memory.available_bytes", lambda: 1e6)
    monkeypatch.setattr("pipeline.inference.gp.exact.gram", None)
    with pytest.raises(bo.InputError, match=r"3,000 rows needs about 0.1 GB.*dataset.train_limit"):
        run("dataset=rings", "dataset.train_size=3000")


def test_a_sampler_takes_ten_classes_under_softmax_alone(run):
    words = ["dataset=mnist", "model=relu", "model.width=3", "dataset.train_limit=40", "budget=smoke", "inference=hmc"]
    with pytest.raises(bo.InputError, match="use likelihood=softmax"):
        run(*words)
    assert "test_accuracy" in set(run(*words, "likelihood=softmax").metrics["metric"])


def test_a_mean_leaves_out_the_seeds_that_have_not_converged_if_it_says_so():
    def rows(value, converged):
        some = Metric("auroc", value, model="some", converged=converged, needs_convergence=True)
        none = Metric("auroc", value, model="none", converged=False, needs_convergence=True)
        return [some, none, Metric("auroc", value, model="all", converged=converged)]

    means = Replicates.of({0: rows(0.2, True), 1: rows(0.4, True), 2: rows(0.9, False)}).means
    assert list(means["value"]) == pytest.approx([0.3, 0.5, 0.5])
    assert list(means["converged"]) == [True, False, False]


def test_long_work_tells_the_time_left_where_there_is_no_terminal(monkeypatch, capsys):
    clock = iter(range(0, 10**6, 2))
    monkeypatch.setattr(progress, "time", type("Time", (), {"monotonic": lambda: next(clock)}))
    monkeypatch.setattr(progress.log, "isEnabledFor", lambda level: False)
    data = bo.gaussian_mixture(train_size=3)
    bo.hmc(bo.MLP(width=3), data.x_train, data.y_train, bo.Gaussian(1.0), warmup=50, draws=250)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "HMC: 3 of 300, about 10 min left"
    assert 3 < len(lines) < 12
