"""The order of a reproduction's jobs, and what there is to see while they run."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from submitit.slurm.slurm import SlurmJob

from pipeline.inference.trained import training
from pipeline.run.jobs import reproduction
from pipeline.run.jobs.cluster import wait_for_paused_jobs
from pipeline.run.jobs.schedule import run_tasks
from pipeline.run.jobs.workers import Task, Workers
from pipeline.run.results.folder import Record, read_frame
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
            report = Path("run/report.html").read_text()
            seen.append(SimpleNamespace(experiment=task.folder.name, part=task.part, report=report))
            return super().start(task)

    monkeypatch.setattr(reproduction, "LocalWorkers", Watched)
    return seen


def test_networks_train_as_jobs_after_the_first_papers_and_the_report_grows(run, started, monkeypatch):
    def parts_that_call(module, name):
        parts = []
        original = getattr(module, name)

        def watched(*arguments, **options):
            parts.append(started[-1].part)
            return original(*arguments, **options)

        monkeypatch.setattr(module, name, watched)
        return parts

    trainers = parts_that_call(training, "_resume")
    comparers = parts_that_call(comparison, "Contenders")
    words = [*SMOKE, "budget.test_images=60", "experiments=[rgpr_mnist,fig7]"]
    run(*words, "jobs=2")
    order = [(job.experiment, job.part) for job in started]
    assert order == [("fig7", None), ("rgpr_mnist", 0), ("rgpr_mnist", 1), ("rgpr_mnist", None)]
    assert trainers == comparers == [0, 1]
    assert ["fig7-figures" in job.report for job in started] == [False, True, True, True]
    assert "rgpr_mnist-tables" in Path("run/report.html").read_text()
    run(*words, "jobs=1", "paths.outputs=other", "hydra.run.dir=in_turn")
    pd.testing.assert_frame_equal(read_frame(Path("run/metrics.csv")), read_frame(Path("in_turn/metrics.csv")))


def test_an_experiment_waits_for_a_part_that_still_runs_though_a_slot_is_free(tmp_path):
    events = []

    class EndsAtItsThirdPoll:
        def __init__(self, name):
            self.name = name
            self.polls = 0

        def done(self):
            self.polls += 1
            return self.polls == 3

        def result(self):
            events.append(f"{self.name} ends")
            return ""

    class TwoSlots(Workers):
        slots = 2
        seconds_between_polls = 0

        def start(self, task):
            name = "experiment" if task.part is None else "part"
            events.append(f"{name} starts")
            return EndsAtItsThirdPoll(name)

    Record("experiment", "", "", status="FINISHED").write(tmp_path)
    task = Task(None, tmp_path, None, threads=1, seconds=1)
    run_tasks({"part": replace(task, part=0), "experiment": replace(task, waits_for=("part",))}, TwoSlots())
    assert events == ["part starts", "part ends", "experiment starts", "experiment ends"]


@pytest.mark.parametrize(
    ("state", "is_done"),
    [("SUSPENDED", False), ("REQUEUED", False), ("RUNNING", False), ("CANCELLED by 0", True), ("TIMEOUT", True)],
)
def test_only_a_final_state_of_slurm_ends_the_wait(state, is_done, monkeypatch):
    monkeypatch.setattr(SlurmJob, "watcher", SlurmJob.watcher)
    wait_for_paused_jobs()
    monkeypatch.setattr(SlurmJob.watcher, "get_info", lambda *given, **options: {"State": state})
    assert SlurmJob.watcher.is_done("1") is is_done
