"""A reproduction on several processes, through submitit, and out of the cache."""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import submitit
from submitit.helpers import DelayedSubmission

import pipeline as bo
from pipeline.run.jobs import cluster, experiment
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import ROOT, all_runs, mlflow_client, wait_for, write_config
from tests.run.background import exit_code, start

pytestmark = pytest.mark.xdist_group("background")

# One that samples, one that trains, and one that draws from a seed of its own.
WORDS = ["reproduce", "experiments=[fig4,rgpr_toy,fig5]", "budget=smoke", "hydra.run.dir=run"]

# A stage that kills its own process under seed 0, and under any other waits for a file.
DIES_OR_WAITS = """
import os, signal, time
from pathlib import Path
from pipeline.core.types import StageResult

def stage(context):
    if context.seed == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    deadline = time.monotonic() + 180
    while not Path("go on").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return StageResult()
"""


def status(folder):
    return json.loads(Path(folder, "run.json").read_text())["status"]


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def writer_of(folder, parent):
    """Waits for the process under `parent` that has this run's log open."""
    log = str(Path(folder, "run.log").resolve())
    writers = []

    def has_a_writer():
        for process in descendants(parent):
            with suppress(psutil.Error):
                if log in [file.path for file in process.open_files()]:
                    writers.append(process)
        return writers

    wait_for(lambda: os.path.lexists(log) and has_a_writer())
    return writers[0]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def interrupted_reproduction(send, how):
    """Returns its exit code, once all its workers have ended."""
    parent = start(*WORDS, "jobs=2", "track=false")
    writer_of("run/fig4", parent)
    workers = descendants(parent)
    send(parent.pid, how)
    code = exit_code(parent)
    wait_for(lambda: all(map(is_gone, workers)), seconds=20)
    return code


def test_after_any_interruption_two_jobs_reach_the_numbers_of_one(cli, tmp_path, empty_store):
    # Ctrl-C reaches the whole group.
    assert interrupted_reproduction(os.killpg, signal.SIGINT) == 128 + signal.SIGINT
    assert status("run/fig4") == "KILLED"
    assert interrupted_reproduction(os.kill, signal.SIGKILL) == -signal.SIGKILL
    assert status("run/fig4") == "RUNNING"

    shutil.copy(empty_store, "outputs")
    parent = start(*WORDS, "jobs=2", stderr="stderr.txt")
    writer_of("run/fig4", parent).kill()
    helpers = descendants(parent)
    assert exit_code(parent) == 1
    # The last of them is the one that would report a leaked semaphore.
    wait_for(lambda: all(map(is_gone, helpers)), seconds=20)
    assert "fig4 failed" in Path("stderr.txt").read_text()
    assert "leaked" not in Path("stderr.txt").read_text()
    assert "RUNNING" not in {status(file.parent) for file in Path("run").rglob("run.json")}
    assert [name for name in Record.read(Path("run")).children if status(f"run/{name}") != "FINISHED"] == ["fig4"]
    assert "RUNNING" not in {run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs"))}

    bo.run(*WORDS, "jobs=2", track=False)
    bo.run(*WORDS, "jobs=1", "paths.outputs=other", "hydra.run.dir=unbroken", track=False)
    for name in ("metrics.csv", "claims.csv"):
        pd.testing.assert_frame_equal(read_frame(Path("run", name)), read_frame(Path("unbroken", name)), rtol=1e-9)


def test_an_unchanged_experiment_is_reused_whole_and_a_changed_one_is_not(cli, tmp_path, monkeypatch):
    words = ["reproduce", "experiments=[fig6]", "budget=smoke", "jobs=1", "hydra.run.dir=run"]
    assert cli(*words)[0] == 0
    assert not Record.read(Path("run/fig6")).reused_from
    monkeypatch.setattr(experiment, "_compute", None)
    assert cli(*words, "jobs=2")[0] == 0
    assert "1 of 1 experiments were reused whole" in Path("run/report.html").read_text()
    for name in ("metrics.csv", "claims.csv", *Record.read(Path("run/earlier-1/fig6")).files):
        assert Path("run/fig6", name).read_bytes() == Path("run/earlier-1/fig6", name).read_bytes()
    first, second = (run for run in all_runs(mlflow_client(tmp_path / "outputs")) if run.info.run_name == "fig6")
    assert first.data.metrics == second.data.metrics

    # A run that is not reused fails, as nothing can be computed.
    words.append("track=false")
    for change in ("seed=1", "likelihood.variance=0.5", "reuse=false"):
        assert cli(*words, change)[0] == 1
    (entry,) = Path("outputs/cache").glob("*.zip")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-5000] + bytes(3000) + whole[-2000:])
    assert cli(*words)[0] == 1
    entry.write_bytes(whole)
    assert cli(*words)[0] == 0
    shutil.copytree(ROOT / "data/sample", "data")
    assert cli(*words)[0] == 1


def test_a_users_data_are_compared_by_content(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("own_data.py").write_text(
        "import numpy as np\nimport pipeline as bo\n\ndef load():\n    x = np.loadtxt('x.txt')\n"
        "    return bo.Dataset('own', x, x, x + 0.1, x, {'far': x + 9})\n"
    )
    write_config(tmp_path / "mine", "dataset/own", "_target_: own_data.load")
    reused = []
    for text in ("1 2 3", "1 2 3", "1 2 4"):
        Path("x.txt").write_text(text)
        run("--config-dir", "mine", "dataset=own", "hydra.run.dir=run")
        reused.append(bool(Record.read(Path("run")).reused_from))
    assert reused == [False, True, False]


def test_a_sweep_waits_for_its_other_jobs_after_one_is_killed(cli, monkeypatch):
    def let_the_survivor_finish(seconds):
        Path("go on").touch()
        time.sleep(0.05)

    # Submitit would give a dead job's result 15 seconds to appear.
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)
    # Only the sweep's own wait, after Hydra's launcher has given up, lets the second job end.
    monkeypatch.setattr(cluster, "time", SimpleNamespace(sleep=let_the_survivor_finish))
    monkeypatch.syspath_prepend(Path.cwd())
    Path("dies_or_waits.py").write_text(DIES_OR_WAITS)
    write_config(Path("mine"), "stage/fatal", "_target_: dies_or_waits.stage")
    words = ["--config-dir", "mine", "-m", "stage=fatal", "seed=0,1", "track=false"]
    assert cli(*words, "hydra/launcher=submitit_local", "hydra.sweep.dir=sweep")[0] == 1
    assert pd.read_csv("sweep/jobs.csv")["status"].tolist() == ["KILLED", "FINISHED"]


def test_slurm_gets_one_job_for_each_experiment_which_may_be_requeued(cli, tmp_path, monkeypatch):
    code, printed = cli("hydra/launcher=slurm")
    assert code == 1
    assert "add -m" in printed
    # Stand-ins for Slurm's commands, which run each job at once.
    sbatch = f"""#!/bin/sh
        cat "$1" >> {tmp_path}/submitted
        folder=$(sed -n 's/^#SBATCH --output=\\(.*\\)\\/%j_0_log.out/\\1/p' "$1" | sed 's/%j//')
        (while [ ! -e "$folder/$$/$$_submitted.pkl" ]; do sleep 0.1; done
        export SLURM_JOB_ID=$$ SUBMITIT_EXECUTOR=slurm
        {sys.executable} -m submitit.core._submit "$folder/%j") >/dev/null 2>&1 &
        echo "Submitted batch job $$"
    """
    for name, script in {"sbatch": sbatch, "srun": "#!/bin/sh", "sacct": "#!/bin/sh", "scancel": "#!/bin/sh"}.items():
        Path(name).write_text(script)
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    words = ["experiments=[fig7,rgpr_kernel]", "repeats=1", "hydra/launcher=slurm", "hydra.launcher.partition=short"]
    assert cli("reproduce", *words, "track=false", "hydra.run.dir=run")[0] == 0
    assert Path("submitted").read_text().count("--partition=short") == 2
    assert set(read_frame(Path("run/claims.csv"))["verdict"]) == {"agrees"}
    submission = DelayedSubmission.load(next(Path("run/.submitit").rglob("*_submitted.pkl")))
    assert submission._timeout_countdown == 10
    assert submission.function.checkpoint().function == submission.function
