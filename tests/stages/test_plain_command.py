"""bayes-ood dataset=D model=M inference=I, and what it says of choices that cannot go together."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from pipeline.run.results.folder import Record
from tests.helpers import all_runs, mlflow_client

DATA_SETS = ["gmm", "rings", "regression_1d", "periodic", "split_mnist"]
SMALL = ["budget=smoke", "budget.temperatures=2", "++budget.width=5", "budget.test_images=100"]


# One method's figures are rendered. The others' differ from them in their numbers alone.
@pytest.mark.parametrize("inference", ["exact", pytest.param("hmc", marks=pytest.mark.draws), "nuts"])
def test_every_data_set_and_inference_gives_a_figure_an_auroc_table_and_a_pac_table(run, inference):
    run("-m", f"dataset={','.join(DATA_SETS)}", "model=relu", f"inference={inference}", *SMALL, "hydra.sweep.dir=sweep")
    jobs = pd.read_csv("sweep/jobs.csv")
    assert jobs["status"].tolist() == ["FINISHED"] * len(DATA_SETS)
    for job, dataset in jobs[["job", "dataset"]].to_numpy():
        folder = Path("sweep", str(job))
        figures = {"score_histograms", "extreme_images"} if dataset == "split_mnist" else {"map"}
        assert {path.stem for path in folder.glob("figures/*.png")} == figures | (
            {"chains"} if inference != "exact" else set()
        )
        assert pd.read_csv(folder / "tables/detection.csv")["auroc"].between(0, 1).all()
        bounds = pd.read_csv(folder / "tables/pac_bayes.csv")
        record = Record.read(folder)
        assert bounds[["risk", "kl", "bound", "log_evidence"]].notna().all(axis=None)
        is_sampled = inference != "exact"
        assert ("bound_error" in bounds) == is_sampled
        assert ("an estimate" in record.tables["pac_bayes"]["caption"]) == is_sampled
        assert ("smaller default" in " ".join(record.notes)) == (is_sampled and dataset == "split_mnist")


def test_the_table_says_where_the_evidence_cannot_be_estimated(cli):
    words = ["dataset=periodic", "model=relu", "inference=hmc", "budget.temperatures=1"]
    code, printed = cli(*SMALL, *words, "track=false")
    assert (code, "the log evidence cannot be estimated well" in printed) == (0, True)


def test_split_mnist_has_a_bound_over_training_sets(run):
    run(*SMALL, "dataset=split_mnist", "stage=generalisation", "model=relu", "hydra.run.dir=run")
    assert pd.read_csv("run/tables/generalisation.csv")["bound_spread"].item() > 0


def test_a_sweep_skips_impossible_pairs(cli, tmp_path):
    words = ["-m", *SMALL, "stage=scores", "stage.repeats=1", "inference=nuts", "hydra.sweep.dir=sweep"]
    code, printed = cli(*words, "model=rbf,relu")
    assert (code, "job 0 model=rbf skipped: this needs a network" in printed) == (0, True)
    assert pd.read_csv("sweep/jobs.csv")["status"].tolist() == ["SKIPPED", "FINISHED"]
    assert "skipped: this needs a network" in Path("sweep/report.html").read_text()
    assert [run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs"))] == ["FINISHED"] * 2
    code, printed = cli(*words, "model=rbf,linear")
    assert (code, "every run was skipped" in printed) == (1, True)


@pytest.mark.parametrize(
    "choices",
    [
        "model=rbf likelihood=bernoulli inference=exact",
        "model=rbf inference=nuts",
        "model=conv",
        "model=rbf inference=laplace",
        "model=convnet inference=laplace",
        "model=relu dataset=periodic likelihood=bernoulli inference=hmc",
        "model=rbf_network dataset=split_mnist",
        "stage=width_limit",
    ],
)
def test_each_way_out_of_a_refusal_works(run, cli, choices):
    code, printed = cli(*SMALL, *choices.split(), "track=false")
    ways = re.findall(r"\w+=\w+(?: \w+=\w+)*", re.search("error: .*", printed)[0].partition(": ")[2])
    assert (code, len(ways) > 0) == (1, True)
    for way in ways:
        mended = dict(word.split("=") for word in f"{choices} {way}".split())
        run(*SMALL, *map("=".join, mended.items()))


@pytest.mark.parametrize(
    "words",
    [
        "likelihood=bernoulli",
        "likelihood=bernoulli model=matern inference=nuts",
        "model=product model@model.first=ntk +model@model.third=matern inference.relative=true",
        *(
            f"dataset=rings model=relu inference={name}"
            for name in ("ensemble", "vi", "dropout", "full_laplace", "local")
        ),
    ],
)
def test_newer_priors_and_methods_make_a_map(run, tmp_path, words):
    run(*words.split(), "budget=smoke", "hydra.run.dir=run")
    assert np.load(next((tmp_path / "run/arrays").glob("*_std.npy"))).std() > 0


def test_a_length_scale_takes_effect_or_is_refused_and_the_evidence_can_choose_it(run, cli, tmp_path):
    words = ["budget=smoke", "hydra.run.dir=run", "model.lengthscale=3", "track=false"]
    assert "Matérn 5/2 kernel, l = 3" in cli(*words, "model._target_=gpytorch.kernels.MaternKernel")[1]
    assert "has no lengthscale" in cli(*words, "model._target_=gpytorch.kernels.LinearKernel")[1]
    assert "no setting 'scale'" in cli(*words, "model._target_=gpytorch.kernels.RQKernel", "+model.scale=2")[1]
    run(*words, "stage=scores", "stage.repeats=2", "inference.hyperparameters=fit")
    assert pd.read_csv(tmp_path / "run/tables/fitted.csv")["lengthscale"][0] != pytest.approx(3, rel=0.01)


@pytest.mark.parametrize("inference", ["exact", "local", "gp_hmc"])
def test_finite_widths_are_refused_for_a_method_on_the_kernel(run, inference):
    with pytest.raises(bo.InputError, match="finite widths need a sampled network"):
        run(*SMALL, "stage=width_limit", "model=relu", f"inference={inference}")


def test_an_exact_fit_by_evidence_has_converged_and_reports_all_that_it_fitted(run):
    result = run(*SMALL, "inference.hyperparameters=fit", "model._target_=gpytorch.kernels.RQKernel")
    assert result.metrics["converged"].all()
    assert "no guarantee" in result.record.tables["pac_bayes"]["caption"]
    assert "†" not in (result.folder / "report.html").read_text()
    assert {"lengthscale", "alpha", "amplitude", "noise_variance"} <= set(result.tables["fitted"])


def test_a_stage_that_needs_the_exact_gp_says_that_another_method_has_no_effect(run):
    notes = run(*SMALL, "stage=density_link", "inference=local").record.notes
    assert "inference has no effect, as this stage needs the exact GP." in notes
