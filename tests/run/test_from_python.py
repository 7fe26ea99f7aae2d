"""`bo.run`, `bo.load_run`, `bo.plot_map` and `bayes-ood compare`."""

import logging
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_dir
from matplotlib.figure import Figure

import pipeline as bo
from tests.helpers import ROOT, all_runs, mlflow_client, write_config

SMALL = ["budget=smoke", "stage=scores", "stage.repeats=1"]


def test_it_gives_what_the_command_writes_and_tracks_unless_told_not_to(cli, tmp_path):
    words = ["experiment=table1", "budget=smoke"]
    result = bo.run(*words, "reuse=false", track=False)
    assert not (tmp_path / "outputs/mlflow.db").exists()
    assert cli(*words, "reuse=false", "hydra.run.dir=command")[0] == 0
    for other in (bo.load_run("command"), bo.load_run(result.folder), bo.run(*words)):
        pd.testing.assert_frame_equal(other.metrics, result.metrics)
        pd.testing.assert_frame_equal(other.claims, result.claims)
        pd.testing.assert_frame_equal(other.tables["table1"], result.tables["table1"])
    bound = result.metrics.query("metric == 'bound' and model == 'rbf'")["value"].item()
    assert result.tables["table1"].set_index("model")["bound"]["rbf"] == pytest.approx(bound, rel=1e-12)
    assert len(all_runs(mlflow_client(tmp_path / "outputs"))) == 2


def test_a_likelihood_of_classes_brings_its_default_inference_as_in_the_command(run):
    assert set(run(*SMALL, "likelihood=bernoulli").metrics["inference"]) == {"gp_hmc"}


def test_sweeps_and_reproductions_bring_the_results_of_their_runs(run):
    sweep = run("-m", *SMALL, "model=rbf,relu")
    assert sweep.metrics["model"].unique().tolist() == ["rbf", "relu"]
    assert {"sweep", "0/detection", "1/detection"} <= set(sweep.tables)
    whole = run("reproduce", "budget=smoke", "experiments=[table1,fig7]", "jobs=1")
    assert set(whole.claims["experiment"]) == {"table1", "fig7"}
    assert whole.figures["fig7/fig7"].is_file()
    assert "fig7/fig7" in whole._repr_html_()
    assert not Path("outputs/mlflow.db").exists()


@pytest.mark.parametrize(
    ("words", "kind", "message"),
    [
        (["model=rbff"], bo.InputError, "model/rbff"),
        (["seed=["], bo.InputError, "seed=|input"),
        (["likelihood.variance=-1"], bo.InputError, "variance must be a positive number"),
        ([{"seed": 1}], bo.InputError, "must be text"),
        (["--no-such-option"], bo.InputError, "nothing has run"),
        (["-m", "style.width=0"], bo.InputError, "width must be"),
        (["-m", *SMALL, "likelihood.variance=1,-1"], RuntimeError, "(?s)1 of 2 runs failed.*must be a positive"),
    ],
)
def test_a_failure_is_raised_and_never_ends_the_program(run, words, kind, message):
    with pytest.raises(kind, match=message):
        run(*words)


def test_it_leaves_the_callers_hydra_arguments_and_logging_alone(run, tmp_path):
    write_config(tmp_path / "theirs", "app", "answer: 42")
    log = logging.getLogger("pipeline")

    def state():
        return list(sys.argv), list(log.handlers), log.propagate, "HYDRA_FULL_ERROR" in os.environ, Path.cwd()

    before = state()
    with initialize_config_dir(str(tmp_path / "theirs"), version_base="1.3"):
        run(*SMALL, "hydra.job.chdir=true")
        assert compose("app").answer == 42
    assert state() == before


@pytest.mark.draws
def test_a_notebook_shows_figures_and_keeps_users_text_as_text(run):
    result = run("budget=smoke", "title='<script>x</script>'")
    assert result.figures["map"]._repr_png_().startswith(b"\x89PNG")
    page = result._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "data:image/png" in page
    assert "detection, pac_bayes" in repr(result)


def test_a_folder_of_the_first_release_is_loaded_and_another_is_refused(tmp_path):
    old = bo.load_run(ROOT / "tests/fixtures/run-v1")
    assert (len(old.metrics), len(old.claims)) == (12, 11)
    assert old.tables["table1"]["model"].tolist() == ["rbf", "periodic"]
    assert "bound" in old._repr_html_()
    with pytest.raises(bo.InputError, match="not a readable run folder"):
        bo.load_run(tmp_path)


def test_compare_pairs_two_models_and_lists_changed_verdicts(cli, run):
    first, second = (run(*SMALL, f"model={name}") for name in ("rbf", "relu"))
    code, printed = cli("compare", first.folder, second.folder)
    rows = [line.split() for line in printed.splitlines()]
    near_auroc = "metric == 'auroc' and ood_set == 'near'"
    a, b = (result.metrics.query(near_auroc)["value"].item() for result in (first, second))
    assert code == 0
    assert ["model", "rbf", "relu"] in rows
    assert ["near", "auroc", f"{a:.6g}", f"{b:.6g}", f"{b - a:.6g}"] in rows
    assert "likelihood.variance" not in printed
    assert "likelihood.variance" in cli("compare", first.folder, second.folder, "--all")[1]

    changed = Path(shutil.copytree(ROOT / "tests/fixtures/run-v1", "changed"))
    claims = pd.read_csv(changed / "claims.csv")
    claims.assign(verdict=["differs", *claims["verdict"][1:]]).to_csv(changed / "claims.csv", index=False)
    printed = cli("compare", ROOT / "tests/fixtures/run-v1", changed)[1]
    assert "Numbers: 12 are the same." in printed
    assert "Verdicts: 1 differ, 10 are the same." in printed
    assert "not a readable run folder" in cli("compare", changed, "absent")[1]


def test_a_map_shows_the_posteriors_sd_at_its_place():
    data = bo.gaussian_mixture()
    posterior = bo.exact_gp(bo.MLP(), data.x_train, data.y_train, bo.Gaussian())
    figure = bo.plot_map(posterior, data, grid=5)
    # The image's rows run from the bottom up.
    assert figure.axes[0].images[0].get_array()[0, 3] == pytest.approx(posterior.predict([[5, -10]]).std.item())
    assert figure._repr_png_().startswith(b"\x89PNG")
    ax = Figure().add_subplot()
    assert bo.plot_map(posterior, data, "mean", ax=ax) is ax.figure
    line = bo.regression_1d()
    fit = bo.exact_gp(bo.rbf_kernel(), line.x_train, line.y_train, bo.Gaussian())
    x, y = bo.plot_map(fit, line).axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, fit.predict(x).mean)
    with pytest.raises(bo.InputError, match="one or two dimensions"):
        bo.plot_map(posterior, data.x_train)
