import shlex
import subprocess
import sys

import pandas as pd
import pytest

from pipeline.run.overrides import command_line, quoted
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import all_runs, mlflow_client


def test_every_number_of_table_s1_is_in_mlflow_and_marked_as_from_the_sample(cli, tmp_path):
    code, printed = cli("experiment=table_s1", "dataset.train_size=60", "budget=smoke", "hydra.run.dir=run")
    assert code == 0
    client = mlflow_client(tmp_path / "outputs")
    (run,) = all_runs(client)
    table = pd.read_csv(tmp_path / "run/tables/table_s1.csv")
    numbers = table.select_dtypes("number").stack().dropna()
    assert len(numbers) == 9 * 8 + 8 * 4
    assert set(numbers.round(10)) <= set(pd.Series(run.data.metrics).round(10))
    assert (run.info.status, run.data.tags["embedded_sample"]) == ("FINISHED", "True")
    assert run.data.params["models.rbf_l5.lengthscale"] == "5.0"
    assert {"code_version", "data.mnist_train"} <= set(run.data.tags)
    assert {"config.yaml", "tables", "claims.csv"} <= {file.path for file in client.list_artifacts(run.info.run_id)}
    for text in (printed, (tmp_path / "run/run.log").read_text(), (tmp_path / "run/tables/table_s1.tex").read_text()):
        assert "embedded sample" in text
    assert set(read_frame(tmp_path / "run/claims.csv")["reason"]) == {"ran on the embedded sample"}


def test_table_1_and_the_rings_ordering_hold(cli, tmp_path):
    assert cli("reproduce", "experiments=[table1,rings_auroc]", "repeats=1", "jobs=1", "hydra.run.dir=run")[0] == 0
    verdicts = read_frame(tmp_path / "run/claims.csv").set_index(["experiment", "claim"])["verdict"]
    assert set(verdicts["table1"]) == {"agrees"}
    assert verdicts["rings_auroc", "ordering_between"] == "agrees"
    runs = {run.info.run_name: run for run in all_runs(mlflow_client(tmp_path / "outputs"))}
    assert runs["table1"].data.tags["mlflow.parentRunId"] == runs["reproduce"].info.run_id


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["model=rbff"], "model/rbff"),
        (["sead=1"], "sead"),
        (["model=rbf", "inference=nuts"], "plain RBFKernel"),
        (["reproduce", "likelihood.variance=-1"], "variance must be a positive number"),
        (["model=relu", "model.weight_variance=nan"], "weight_variance"),
        (["+dataset.colour=red"], "colour"),
        (["likelihood=bernoulli", "inference=exact"], "needs the Gaussian likelihood"),
        (["experiment=table_s1", "require_full_data=true"], "Put train-images"),
        (["experiment=fig3", "model=erf"], "names its own models"),
        (["device=abacus"], "device=abacus"),
        (["reproduse"], "neither a command"),
    ],
)
def test_bad_input_gets_a_short_message(cli, tmp_path, words, message):
    code, printed = cli(*words)
    assert code == 1
    assert message in printed
    assert "Traceback" not in printed
    assert not list(tmp_path.rglob("*.png"))


def test_earlier_results_survive_and_paths_may_hold_spaces_and_accents(cli, tmp_path):
    outputs = tmp_path / "résultats (1), 100%"
    for seed in (1, 2):
        assert cli("budget=smoke", f"seed={seed}", f"paths.outputs={outputs}", "hydra.run.dir=mon été")[0] == 0
    assert "seed=1" in Record.read(tmp_path / "mon été/earlier-1").overrides
    assert (tmp_path / "mon été/earlier-1/figures/map.pdf").exists()
    assert [run.info.status for run in all_runs(mlflow_client(outputs))] == ["FINISHED"] * 2


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from pipeline.run.cli import main; sys.argv = ['bayes-ood', '--help']; main()", {"torch", "mlflow"}),
        ("from pipeline import *", {"hydra", "mlflow"}),
    ],
)
def test_light_imports(code, absent):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "pipeline.support.errors" in loaded
    assert not absent & loaded


def test_the_recorded_command_is_the_one_that_was_typed():
    typed = ["reproduce", "paths.outputs=mes résultats", "dataset.target=mass (kg)", "seed=1"]
    overrides = ["experiment=reproduce", *(quoted(word, False) for word in typed[1:])]
    assert shlex.split(command_line(overrides)) == ["bayes-ood", *typed]
