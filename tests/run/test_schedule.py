"""The order of a reproduction's jobs, and what there is to see while they run."""

from pathlib import Path

import pandas as pd
import pytest
from submitit.slurm.slurm import SlurmJob

from pipeline.inference.trained import training
from pipeline.run.jobs import reproduction
from pipeline.run.jobs.cluster import wait_for_paused_jobs
from pipeline.run.jobs.workers import Workers
from pipeline.run.results.folder import read_frame
from pipeline.stages.classifier_table import comparison

SMOKE = ["reproduce", "budget=smoke", "hydra.run.dir=run"]


@pytest.fixture
def started(monkeypatch):
    """Jobs run in this process, in the order of one slot. Gives each one's folder, part, and the report before it."""
    seen = []

    class Watched(Workers):
        def __init__(self, slots):
            pass

        def start(self, task):
            seen.append((task.folder.name, task.part, Path("run/report.html").read_text()))
            return super().start(task)

    monkeypatch.setattr(reproduction, "LocalWorkers", Watched)
    return seen


def test_networks_train_as_jobs_after_the_first_papers_and_the_report_grows(run, started, monkeypatch):
    trainers, resume = [], training._resume
    monkeypatch.setattr(training, "_resume", lambda *given: trainers.append(started[-1][1]) or resume(*given))
    comparers, compare = [], comparison.Contenders
    monkeypatch.setattr(comparison, "Contenders", lambda *given: comparers.append(started[-1][1]) or compare(*given))
    words = [*SMOKE, "budget.test_images=60", "experiments=[rgpr_mnist,fig7]"]
    run(*words, "jobs=2")
    assert [job[:2] for job in started] == [("fig7", None), *(("rgpr_mnist", part) for part in (0, 1, None))]
    assert trainers == comparers == [0, 1]
    assert ["fig7-figures" in page for *_, page in started] == [False, True, True, True]
    assert "rgpr_mnist-tables" in Path("run/report.html").read_text()
    run(*words, "jobs=1", "paths.outputs=other", "hydra.run.dir=in_turn")
    pd.testing.assert_frame_equal(read_frame(Path("run/metrics.csv")), read_frame(Path("in_turn/metrics.csv")))


@pytest.mark.parametrize(
    ("state", "is_done"),
    [("SUSPENDED", False), ("REQUEUED", False), ("RUNNING", False), ("CANCELLED by 0", True), ("TIMEOUT", True)],
)
def test_only_a_final_state_of_slurm_ends_the_wait(state, is_done, monkeypatch):
    monkeypatch.setattr(SlurmJob, "watcher", SlurmJob.watcher)
    wait_for_paused_jobs()
    monkeypatch.setattr(SlurmJob.watcher, "get_info", lambda *given, **options: {"State": state})
    assert SlurmJob.watcher.is_done("1") is is_done
