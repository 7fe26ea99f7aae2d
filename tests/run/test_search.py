from collections import Counter

import pandas as pd
import pytest
from omegaconf import OmegaConf

from pipeline.run.results.folder import Record
from tests.helpers import all_runs, mlflow_client

SEARCH = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=0", "dataset=rings", "budget=smoke"]
SCALES = "model.lengthscale=tag(log,interval(0.1,30.0))"


@pytest.mark.parametrize(("direction", "best"), [("maximize", "idxmax"), ("minimize", "idxmin")])
def test_a_search_gives_optuna_the_named_metric_and_files_its_trials_under_one_run(cli, tmp_path, direction, best):
    words = [SCALES, "objective=between/auroc", f"hydra.sweeper.direction={direction}", "hydra.sweeper.n_trials=3"]
    code, printed = cli(*SEARCH, *words, "hydra.sweep.dir=found")
    assert code == 0, printed
    jobs = pd.read_csv(tmp_path / "found/jobs.csv")
    aurocs = pd.read_csv(tmp_path / "found/metrics.csv").query("metric == 'auroc' and ood_set == 'between'")
    assert list(jobs["objective"]) == pytest.approx(list(aurocs["value"]))
    best_job = jobs.loc[jobs["objective"].agg(best)]
    leading_digits = f"{best_job['model.lengthscale']:.12f}"[:-4]
    assert leading_digits in (tmp_path / "found/optimization_results.yaml").read_text(encoding="utf-8")
    assert f"with model.lengthscale={leading_digits}" in " ".join(printed.split())
    parents = [run.data.tags.get("mlflow.parentRunId") for run in all_runs(mlflow_client(tmp_path / "outputs"))]
    assert Counter(parents) == {None: 1, Record.read(tmp_path / "found").mlflow_run_id: 3}


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_a_search_goes_on_past_an_impossible_trial(cli, tmp_path, direction):
    words = ["model.lengthscale=-1,1", "objective=log_evidence", "hydra.sweeper.n_trials=5", "track=false"]
    words.append(f"hydra.sweeper.direction={direction}")
    _, printed = cli(*SEARCH, *words, "hydra.sweep.dir=found")
    jobs = pd.read_csv(tmp_path / "found/jobs.csv")
    assert len(jobs) == 5
    assert set(jobs["status"]) == {"FINISHED", "FAILED"}
    assert "with model.lengthscale=1" in printed
    # Optuna, too, takes a failure for the worst.
    assert OmegaConf.load("found/optimization_results.yaml").best_params["model.lengthscale"] == 1


@pytest.mark.parametrize("name", ["null", "mine"])
def test_a_stored_search_goes_on(cli, name):
    import optuna

    storage = "sqlite:///search.db"
    words = [SCALES, "objective=log_evidence", f"hydra.sweeper.storage={storage}", f"hydra.sweeper.study_name={name}"]
    for trials in (2, 1):
        code, printed = cli(*SEARCH, *words, f"hydra.sweeper.n_trials={trials}", "track=false")
        assert code == 0, printed
    [study] = optuna.get_all_study_summaries(storage)
    assert study.n_trials == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*SEARCH, SCALES], "needs the name of a metric"),
        ([*SEARCH, SCALES, "objective=auroc"], "several metrics; choose one of 'rbf/exact/centre/auroc'"),
        ([*SEARCH, SCALES, "objective=speed"], "names no metric"),
        (["-m", "seed=0,1", "objective=auroc"], "add hydra/sweeper=optuna"),
        (["objective=auroc"], "add -m"),
        ([*SEARCH, SCALES, "objective=log_evidence", "hydra.sweeper.storage=search.db"], "such as sqlite:///"),
    ],
)
def test_a_search_that_cannot_work_says_why(cli, words, cause):
    code, printed = cli(*words, "track=false")
    assert code == 1
    assert cause in printed
    assert "Traceback" not in printed
