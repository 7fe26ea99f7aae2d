"""A sweep as one parent run. Its jobs may be in other processes, so they meet it through its folder."""

import logging
import math
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib
import pandas as pd
import torch
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig

from pipeline.plots.style import Style
from pipeline.run.jobs.children import absorb, gather
from pipeline.run.jobs.cluster import all_jobs_ended, cluster_of
from pipeline.run.jobs.experiment import new_record, run_experiment, write_claims
from pipeline.run.jobs.lifecycle import Run, log_to_console, open_run
from pipeline.run.jobs.place import Place
from pipeline.run.jobs.plan import Request, style_of
from pipeline.run.jobs.reproduction import run_reproduction
from pipeline.run.jobs.search import Search, job_objective, prepare_storage
from pipeline.run.jobs.user_configs import check_user_configs, config_folders
from pipeline.run.jobs.workers import limited_threads
from pipeline.run.overrides import command_line
from pipeline.run.results.folder import LABELS, RECORD, Record, result_names
from pipeline.run.results.outputs import Outputs, labels_of_jobs
from pipeline.run.results.ownership import mark_killed_runs
from pipeline.run.results.sweep_summary import summarise_sweep
from pipeline.run.tracking.store import without_passwords
from pipeline.support.errors import InputError
from pipeline.support.progress import about
from pipeline.support.text import write_csv

log = logging.getLogger(__name__)

# Holds a file for each job that has started, with the name of that job's folder.
_JOBS = ".bayes-ood-jobs"


def _swept(hydra: DictConfig) -> dict[str, list[str]]:
    """Each swept key's values, or its interval as it was typed. The command line overrules a config's own sweep."""
    words = [f"{key}={values}" for key, values in (hydra.sweeper.get("params") or {}).items()]
    overrides = OverridesParser.create().parse_overrides([*words, *hydra.overrides.task])
    latest = {override.get_key_element().lstrip("+~"): override for override in overrides}
    swept = {}
    for key, override in latest.items():
        if override.is_discrete_sweep():
            swept[key] = list(override.sweep_string_iterator())
        elif override.is_sweep_override():
            swept[key] = [str(override.input_line).partition("=")[2]]
    return swept


def _threads_a_job(launcher: DictConfig, jobs: int) -> int:
    cluster = cluster_of(launcher)
    cores = joblib.cpu_count()
    if cluster == "slurm":
        return launcher.cpus_per_task or 1
    if launcher._target_.endswith(".JoblibLauncher"):
        return max(1, cores // min(jobs, joblib.effective_n_jobs(launcher.n_jobs)))
    # Submitit's local launcher starts all jobs at once.
    return max(1, cores // jobs) if cluster == "local" else torch.get_num_threads()


def _how_far(folder: Path, sweep: Record) -> str:
    """By the time that the finished jobs have taken, side by side or in turn."""
    ended = sum(job.status != "RUNNING" for job in _started_jobs(folder).values())
    text = f"{ended} of {sweep.planned_jobs} done"
    if not 0 < ended < sweep.planned_jobs:
        return text
    seconds = time.time() - min(marker.stat().st_mtime for marker in (folder / _JOBS).iterdir())
    return f"{text}, {about(seconds / ended * (sweep.planned_jobs - ended))} left"


def run_in_sweep(request: Request, folder: Path, sweep_folder: Path, number: int) -> None:
    """Tell the sweep where this job's results are, and keep to the job's share of the cores."""
    sweep = Record.read(sweep_folder)
    subfolder = folder.resolve().relative_to(sweep_folder.resolve())
    (sweep_folder / _JOBS / str(number)).write_text(str(subfolder), encoding="utf-8")
    settings = new_record(request).settings(sweep.swept)
    log.info("Job %d: %s (%s)", number, settings, _how_far(sweep_folder, sweep))
    # A job's failure stays in its record: raising it would stop the jobs after it.
    with limited_threads(sweep.threads):
        try:
            if request.config.experiments:
                run_reproduction(request, folder, sweep, None)
            else:
                run_experiment(request, folder, sweep)
        except InputError as error:
            log.error("error: job %d: %s", number, error)


def _last_status(job: Record) -> str:
    """Once all jobs have ended, one that is on record as running was killed."""
    return "KILLED" if job.status == "RUNNING" else job.status


def _started_jobs(folder: Path) -> dict[str, Record]:
    """Their records, in order, by the names of their folders."""
    markers = sorted((folder / _JOBS).iterdir(), key=lambda marker: int(marker.name))
    names = [marker.read_text(encoding="utf-8") for marker in markers]
    return {name: Record.read(folder / name) for name in names if name and (folder / name / RECORD).exists()}


def _objectives(folder: Path, names: list[str], search: Search | None) -> dict[str, float]:
    if search is None:
        return {}
    try:
        return {name: job_objective(folder / name, search.objective) for name in names}
    except InputError:
        # A name that fits no metric has stopped the search, with its own message.
        return {}


def _record_statuses(run: Run, statuses: list[str], planned_jobs: int) -> None:
    record = run.record
    counts = Counter(status.lower() for status in statuses)
    run.tracker.log_series({f"jobs/{status}": [count] for status, count in counts.items()})
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    record.summary = f"Of {planned_jobs} jobs, {tally}."
    if len(statuses) < planned_jobs:
        record.error = f"{planned_jobs - len(statuses)} of {planned_jobs} jobs never started"
        record.notes.append(f"{record.error}; the same command goes on from the finished fits.")


def _collect(run: Run, keys: list[str], planned_jobs: int, search: Search | None) -> None:
    """Write the sweep's own files, from those of its jobs."""
    folder, record = run.folder, run.record
    children = _started_jobs(folder)
    record.children = list(children)
    if not children:
        return
    # A swept key may have the name of one of the metrics' own columns.
    columns = {key: f"swept {key}" if key in (*LABELS, "experiment") else key for key in keys}
    labels = {}
    rows = []
    for name, child in children.items():
        labels[name] = {"job": name} | {column: child.given(key) for key, column in columns.items()}
        rows.append(labels[name] | {"status": _last_status(child), "error": child.failure or child.error})
    jobs = pd.DataFrame(rows)
    objectives = _objectives(folder, record.children, search)
    if objectives:
        jobs["objective"] = list(objectives.values())
    write_csv(jobs, folder / "jobs.csv")
    absorb(record, {f"job {name} {child.settings(keys)}".strip(): child for name, child in children.items()})
    _record_statuses(run, list(jobs["status"]), planned_jobs)

    metrics = gather(run, "metrics.csv", labels)
    write_csv(metrics, folder / "metrics.csv")
    write_claims(run, gather(run, "claims.csv", labels))
    if not len(metrics):
        return
    job_labels = labels_of_jobs(children.values())
    result, averaged = summarise_sweep(metrics, list(columns.values()), job_labels)
    if search:
        result.summary = search.summary({children[name].settings(keys): value for name, value in objectives.items()})
        run.tracker.log_series({"objective": [value for value in objectives.values() if not math.isnan(value)]})
    record.summary = f"{record.summary} {result.summary}".strip()
    Outputs(result, averaged, job_labels).write(folder, record)


@contextmanager
def open_sweep(
    folder: Path,
    record: Record,
    place: Place,
    swept: dict[str, list[str]],
    jobs: int,
    style: Style,
    search: Search | None = None,
) -> Iterator[Run]:
    """Whatever ends the sweep, it gathers the jobs that there are."""
    record.swept = list(swept)
    record.planned_jobs = jobs
    with open_run(folder, record, place, will_write=result_names(["sweep"], ["sweep"])) as run:
        shutil.rmtree(folder / _JOBS, ignore_errors=True)
        (folder / _JOBS).mkdir()
        run.tracker.log_parameters({"swept": {key: ",".join(values) for key, values in swept.items()}})
        try:
            yield run
        finally:
            mark_killed_runs(place.outputs)
            with style.applied():
                _collect(run, list(swept), jobs, search)
            run.tracker.close_dead_runs()
            run.tracker.replace_interrupted()


@contextmanager
def sweep_run(config: DictConfig) -> Iterator[Run]:
    """The sweep that Hydra is about to launch."""
    log_to_console()
    hydra = config.hydra
    check_user_configs(config, hydra.runtime.choices, config_folders(hydra))
    folder = Path(hydra.sweep.dir).absolute()
    swept = _swept(hydra)
    search = Search.of(hydra.sweeper, config.objective)
    if search and search.is_stored:
        prepare_storage(hydra.sweeper, list(hydra.overrides.task))
    jobs = search.trials if search else math.prod(map(len, swept.values()))
    is_ready_made = bool(hydra.sweeper.get("params"))
    if is_ready_made:
        name, title = hydra.runtime.choices.experiment, config.title
    else:
        name, title = "sweep", f"Sweep over {', '.join(swept) or 'one job'}"
    record = Record(name, title, command_line(sys.argv[1:]), kind="sweep")
    record.overrides = list(map(without_passwords, hydra.overrides.task))
    record.threads = _threads_a_job(hydra.launcher, jobs)
    opened = open_sweep(folder, record, Place.of(config), swept, jobs, style_of(config), search)
    with opened as run, all_jobs_ended(hydra.launcher):
        yield run
