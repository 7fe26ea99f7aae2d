"""A reproduction on several processes, through submitit, and out of the cache."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from submitit.helpers import DelayedSubmission

import pipeline as bo
from pipeline.run.jobs import experiment
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import COMMAND, ROOT, all_runs, mlflow_client, wait_for, write_config

# One that samples, one that trains, and one that draws from a seed of its own.
WORDS = ["reproduce", "experiments=[fig4,rgpr_toy,fig5]", "budget=smoke", "hydra.run.dir=run"]


def status(folder):
    with suppress(OSError):
        return json.loads(Path(folder, "run.json").read_text())["status"]


def start(*words, **options):
    # A shell starts background jobs with Ctrl-C ignored, and their children would inherit that.
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    return psutil.Popen([COMMAND, *words], preexec_fn=restore, start_new_session=True, **options)


def writer_of(folder, parent):
    """The process under `parent` that has this run's log open."""

    def find():
        for process in parent.children(recursive=True):
            with suppress(psutil.Error):
                if str(Path(folder, "run.log").resolve()) in [file.path for file in process.open_files()]:
                    return process

    found = []
    wait_for(lambda: found.append(find()) or found[-1])
    return found[-1]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_after_any_interruption_two_jobs_reach_the_numbers_of_one(cli, tmp_path):
    for how in (signal.SIGINT, signal.SIGKILL):
        parent = start(*WORDS, "jobs=2")
        writer_of("run/fig4", parent)
        workers = parent.children(recursive=True)
        # Ctrl-C reaches the whole group.
        (os.killpg if how == signal.SIGINT else os.kill)(parent.pid, how)
        assert parent.wait() == (128 + how if how == signal.SIGINT else -how)
        wait_for(lambda: all(map(is_gone, workers)), seconds=20)  # noqa: B023
        assert status("run/fig4") == ("KILLED" if how == signal.SIGINT else "RUNNING")

    parent = start(*WORDS, "jobs=2", stderr=subprocess.PIPE, text=True)
    writer_of("run/fig4", parent).kill()
    assert "leaked" not in parent.communicate()[1]
    assert parent.wait() == 1
    assert "RUNNING" not in {status(file.parent) for file in Path("run").rglob("run.json")}
    assert [name for name in Record.read(Path("run")).children if status(f"run/{name}") != "FINISHED"] == ["fig4"]
    assert "RUNNING" not in {run.info.status for run in all_runs(mlflow_client(tmp_path / "outputs"))}

    assert cli(*WORDS, "jobs=2")[0] == 0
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

    for change in ("seed=1", "likelihood.variance=0.5", "reuse=false"):
        assert cli(*words, change)[0] == 1
    (entry,) = Path("outputs/cache").glob("*.zip")
    entry.write_bytes((whole := entry.read_bytes())[:-5000] + bytes(3000) + whole[-2000:])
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


def test_each_job_of_a_sweep_has_its_true_status_after_one_is_killed(cli):
    words = ["-m", "budget=smoke", "model=cosine", "inference=hmc", "inference.draws=100", "seed=0,1"]
    parent = start(*words, "hydra/launcher=submitit_local", "hydra.sweep.dir=sweep")
    survivor = writer_of("sweep/1", parent)
    survivor.suspend()
    writer_of("sweep/0", parent).kill()
    with pytest.raises(psutil.TimeoutExpired):
        parent.wait(25)
    survivor.resume()
    assert parent.wait() == 1
    assert pd.read_csv("sweep/jobs.csv")["status"].tolist() == ["KILLED", "FINISHED"]


def test_slurm_gets_one_job_for_each_experiment_which_may_be_requeued(cli, tmp_path, monkeypatch):
    code, printed = cli("hydra/launcher=slurm")
    assert (code, "add -m" in printed) == (1, True)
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
    assert cli("reproduce", *words, "hydra.run.dir=run")[0] == 0
    assert Path("submitted").read_text().count("--partition=short") == 2
    assert set(read_frame(Path("run/claims.csv"))["verdict"]) == {"agrees"}
    submission = DelayedSubmission.load(next(Path("run/.submitit").rglob("*_submitted.pkl")))
    assert submission._timeout_countdown == 10
    assert submission.function.checkpoint().function == submission.function
