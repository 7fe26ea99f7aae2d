import re
import shutil
import subprocess
from collections import Counter

import joblib
import pandas as pd
import pytest
from omegaconf import OmegaConf

from pipeline.run.jobs import experiment
from pipeline.run.results.folder import Record, read_frame
from pipeline.run.results.sweep_summary import summarise_sweep
from pipeline.run.results.terms import Glossary
from pipeline.stages.common.labels import Labels
from tests.helpers import COMMAND, ROOT, all_runs, mlflow_client

SWEEP = ["-m", "budget=smoke", "stage=scores", "stage.repeats=1", "inference=nuts", "model=cosine", "model.width=5"]


def test_all_launchers_give_the_same_numbers_under_one_parent(cli, tmp_path, empty_store):
    def words(launcher):
        folders = [f"paths.outputs={launcher}", f"hydra.sweep.dir={launcher}/sweep"]
        return [*SWEEP, "seed=1,2", f"hydra/launcher={launcher}", *folders]

    assert cli(*words("basic"))[0] == 0
    assert cli(*words("submitit_local"))[0] == 0
    (tmp_path / "joblib").mkdir()
    shutil.copy(empty_store, "joblib")
    # Here, the second job runs its chains in two processes of its own.
    subprocess.run([COMMAND, *words("joblib"), "inference.workers=${seed}"], check=True)

    for launcher in ("basic", "joblib", "submitit_local"):
        runs = all_runs(mlflow_client(tmp_path / launcher))
        parent = Record.read(tmp_path / launcher / "sweep")
        assert [run.info.status for run in runs] == ["FINISHED"] * 3
        assert [run.data.tags.get("mlflow.parentRunId") for run in runs].count(parent.mlflow_run_id) == 2
    in_turn = read_frame(tmp_path / "basic/sweep/metrics.csv")
    for launcher in ("joblib", "submitit_local"):
        assert Record.read(tmp_path / launcher / "sweep/1").threads == max(1, joblib.cpu_count() // 2)
        pd.testing.assert_frame_equal(read_frame(tmp_path / launcher / "sweep/metrics.csv"), in_turn, rtol=1e-7)


def test_a_failed_job_stops_no_other_and_the_table_has_the_spread_over_seeds(cli, tmp_path):
    code, printed = cli("experiment=sweep_lengthscale", "model.lengthscale=-1,1,2", "seed=0,1", "hydra.sweep.dir=sweep")
    assert code == 1
    assert "model.lengthscale=-1 seed=1 failed: model: lengthscale must be a positive number" in printed
    assert pd.read_csv("sweep/jobs.csv")["status"].tolist() == ["FAILED"] * 2 + ["FINISHED"] * 4
    assert "Traceback" in (tmp_path / "sweep/0/run.log").read_text()
    statuses = sorted(run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs")))
    assert statuses == ["FAILED"] * 3 + ["FINISHED"] * 4
    jobs = [read_frame(tmp_path / f"sweep/{job}/metrics.csv").query("metric == 'test_accuracy'") for job in (2, 3)]
    values = pd.Series([job["value"].iloc[0] for job in jobs])
    row = pd.read_csv("sweep/tables/sweep.csv").iloc[0]
    assert (row["test_accuracy"], row["test_accuracy_spread"]) == pytest.approx((values.mean(), values.std()))
    assert (tmp_path / "sweep/figures/sweep.png").exists()


@pytest.mark.draws
def test_the_jobs_of_a_sweep_can_be_compared_in_mlflow_and_in_the_report(cli, tmp_path):
    words = ["budget=smoke", "stage=scores", "stage.repeats=1", "dataset=rings", "model=rbf,relu", "seed=0,1"]
    assert cli("-m", *words, "hydra.sweep.dir=sweep")[0] == 0
    runs = {run.info.run_name: run for run in all_runs(mlflow_client(tmp_path / "outputs"))}
    assert "AUROC" in runs.pop("sweep over model, seed").data.tags["mlflow.note.content"]
    assert set(runs) == {f"model={model} seed={seed}" for model in ("rbf", "relu") for seed in (0, 1)}
    for name, run in runs.items():
        model = name.split()[0].removeprefix("model=")
        assert run.data.metrics["between/auroc"] == run.data.metrics[f"{model}/exact/between/auroc"]
    record = Record.read(tmp_path / "sweep")
    assert list(record.data_hashes) == ["rings of job 0, 2", "rings of job 1, 3"]
    assert "2 seeds" in record.tables["sweep"]["caption"]
    assert "with model=rbf" in record.summary
    assert {"OOD", "centre", "between", "outside"} <= set(Glossary().new_in(record.summary))


@pytest.mark.parametrize(
    ("aurocs", "converged", "words"),
    [
        ([1, 1, 1, 1], True, "is 1.000, in a tie between model=a and model=b."),
        ([0.7, 0.8, 0.7, 0.9], True, "with model=b, but the lead over model=a lies within the spread over seeds."),
        ([0.7, 0.71, 0.9, 0.91], True, "is 0.905, with model=b."),
        ([0.7, 0.71, 0.9, 0.91], False, "4 of 4 fits have not converged, so do not rely on this order."),
    ],
)
def test_a_sweep_names_no_winner_that_it_cannot_tell(aurocs, converged, words):
    columns = {
        "job": list("0123"),
        "model": list("aabb"),
        "seed": list("0101"),
        "value": aurocs,
        "spread": float("nan"),
    }
    metrics = pd.DataFrame(columns).assign(inference="", setting="", ood_set="far", metric="auroc", converged=converged)
    assert summarise_sweep(metrics, ["seed"], Labels())[0].summary.endswith(words)


def test_a_sweep_counts_each_claim_once_and_shows_its_jobs_figures(cli, tmp_path):
    code, printed = cli("-m", "experiment=fig1", "repeats=1", "seed=0,1", "track=false", "hydra.sweep.dir=sweep")
    assert code == 0
    assert len(pd.read_csv("sweep/claims.csv")) == 4
    assert "agrees - - paper's statement 2 Of 2 jobs" in " ".join(re.sub("-+", "-", printed).split())
    page = (tmp_path / "sweep/report.html").read_text()
    assert page.count("uncertainty stays high") == 1
    assert "Agrees in job 0, 1." in page
    assert 'href="#job-1"' in page
    assert 'id="1-figures-fig1a"' in page.partition('id="job-1"')[2]


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "conf/experiment").glob("sweep_*")))
def test_ready_sweeps_run(run, name):
    keys = OmegaConf.load(ROOT / f"conf/experiment/{name}.yaml").hydra.sweeper.params
    first = [f"{key}={values.split(',')[0]}" for key, values in keys.items()]
    run(f"experiment={name}", *first, "budget=smoke", "hydra.sweep.dir=sweep")
    assert {"test_accuracy"} < set(pd.read_csv("sweep/tables/sweep.csv"))


def test_the_slurm_config_fits_its_launcher(cli):
    code, printed = cli(
        "hydra/launcher=slurm", "hydra.launcher.partition=short", "--cfg", "hydra", "-p", "hydra.launcher"
    )
    launcher = OmegaConf.create(printed)
    assert code == 0
    assert launcher._target_.endswith(".SlurmLauncher")
    assert launcher.partition == "short"


def sweep_metrics(along, values, **columns):
    rows = pd.DataFrame([(model, value) for model in ("a", "b") for value in values], columns=["model", along])
    constants = {"inference": "hmc", "setting": "", "ood_set": "gap", "metric": "auroc", "spread": float("nan")}
    return rows.assign(job=list("0123"), value=[0.5, 0.6, 0.7, 0.8], **(constants | {"converged": True} | columns))


@pytest.mark.parametrize(("values", "place"), [(["20", "50"], 50), (["normal", "laplace"], 0.8)])
def test_a_point_that_has_not_converged_is_ringed_and_no_box_hides_the_curve(values, place):
    metrics = sweep_metrics("model.weight_variance", values, converged=[True, False, True, True])
    result, _ = summarise_sweep(metrics, ["model.weight_variance"], Labels())
    [ax] = result.figures["sweep"].figure.axes
    [ring] = [marks for marks in ax.collections if marks.get_label() == "not converged"]
    assert ring.get_offsets().tolist() == [pytest.approx([place, 0.6])]
    assert (list(ax.texts), ax.get_xlabel()) == ([], "weight variance")


def test_a_sweeps_latex_has_words_and_the_spread_of_each_jobs_repeats(run):
    result = run("-m", "model=relu,erf", "model.weight_variance=1,2", "repeats=2", "stage.grid=5")
    latex = (result.folder / "tables/sweep.tex").read_text(encoding="utf-8")
    assert "\nweight variance & model &" in latex
    assert len(re.findall(r"^[12] & 1-layer (?:ReLU|erf) & .*\\pm", latex, re.MULTILINE)) == 4


def test_a_sweep_that_is_interrupted_and_repeated_has_one_run_for_each_job(cli, tmp_path, monkeypatch):
    words = ["-m", "budget=smoke", "stage=scores", "seed=0,1,2"]

    def interrupt_the_second(request, compute=experiment.make_plan):
        if request.config.seed == 1:
            raise KeyboardInterrupt
        return compute(request)

    with monkeypatch.context() as patch:
        patch.setattr(experiment, "make_plan", interrupt_the_second)
        assert cli(*words)[0] == 130
        assert cli(*words[:-1], "seed=1,5")[0] == 130
    code, printed = cli(*words)
    assert code == 0
    assert printed.index("Starting the sweep") < printed.index("Job 2: seed=2 (2 of 3 done, under a minute left)")
    runs = Counter((run.info.run_name, run.info.status) for run in all_runs(mlflow_client(tmp_path / "outputs")))
    finished = {(name, "FINISHED"): 1 for name in ("sweep over seed", "seed=0", "seed=1", "seed=2")}
    # The other command's runs stay.
    assert runs == finished | {("sweep over seed", "KILLED"): 1, ("seed=1", "KILLED"): 1}
