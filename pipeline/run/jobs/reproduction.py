"""Run many experiments as the children of one run."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import joblib
import pandas as pd
from hydra import compose
from hydra.errors import HydraException
from omegaconf import DictConfig, open_dict

from pipeline.core.tensors import usable_device
from pipeline.run.jobs.children import absorb, gather
from pipeline.run.jobs.cluster import ClusterWorkers, cluster_of
from pipeline.run.jobs.experiment import find_kept, log_config, new_record, run_experiment, write_claims
from pipeline.run.jobs.lifecycle import Run, open_run
from pipeline.run.jobs.plan import Request, make_plan, resolve_paths
from pipeline.run.jobs.reuse import KeptRun
from pipeline.run.jobs.schedule import outcome, part_tasks, run_tasks, with_parts
from pipeline.run.jobs.workers import LocalWorkers, Task, Workers, limited_threads
from pipeline.run.overrides import override_key
from pipeline.run.results.folder import Record, read_frame
from pipeline.run.results.ownership import mark_killed_runs
from pipeline.run.results.report import write_report
from pipeline.run.results.tally import verdict_page
from pipeline.run.results.verdicts import not_run
from pipeline.support.errors import InputError, require_count
from pipeline.support.memory import available_bytes
from pipeline.support.text import write_csv

log = logging.getLogger(__name__)

_BYTES_A_JOB = 1.5e9
_VERDICTS = "verdicts.md"
# Below this, starting other processes would cost more than it saves.
_SECONDS_WORTH_JOBS = 120


def composed_child(parent: Request, experiment: str) -> Request:
    own = re.compile(r"experiments?|unhurried|shortened|jobs|hydra[./](?!searchpath).*")
    inherited = [word for word in parent.overrides if not own.fullmatch(override_key(word))]
    overrides = [f"experiment={experiment}", *inherited]
    if experiment in parent.config.shortened:
        overrides.append(f"short={experiment}")
    try:
        config = compose("config", overrides, return_hydra_config=True)
    except HydraException as error:
        raise InputError(f"{experiment}: {str(error).splitlines()[0]}") from error
    choices = dict(config.hydra.runtime.choices)
    with open_dict(config):
        del config["hydra"]
    return replace(parent, config=resolve_paths(config, parent.start), choices=choices, overrides=overrides, typed="")


def _jobs_and_threads(config: DictConfig, cores: int) -> tuple[int, int]:
    for key in ("jobs", "threads"):
        require_count(key, 1 if config[key] is None else config[key])
    jobs = config.jobs or max(1, min(cores // (config.threads or 1), int(available_bytes() / _BYTES_A_JOB)))
    return jobs, config.threads or max(1, cores // jobs)


def run_alone(request: Request, folder: Path) -> Run:
    """One experiment. If it is long and has parts, such as networks to train, those run first as jobs on the CPU."""
    config, plan = request.config, None
    # The experiment's own run records whatever is wrong with it.
    with suppress(InputError):
        if config.device == "cpu" and request.seconds > _SECONDS_WORTH_JOBS:
            jobs, threads = _jobs_and_threads(config, joblib.cpu_count())
            plan = make_plan(request) if jobs > 1 else None
    if plan is None or len(plan.parts) < 2:
        return run_experiment(request, folder)
    with limited_threads(threads):
        if not (found := find_kept(request, plan, KeptRun.of(request, plan))):
            parts = part_tasks(request.name, Task(request, folder, None, threads, request.seconds), plan)
            run_tasks(parts, LocalWorkers(min(jobs, len(parts))))
        return run_experiment(request, folder, found=found)


def run_reproduction(
    request: Request,
    folder: Path,
    parent: Record | None,
    launcher: DictConfig | None,
    child: Callable[[Request, str], Request] = composed_child,
) -> Run:
    """With one of submitit's as the `launcher`, each experiment is a job of its own."""
    config, cluster = request.config, launcher and cluster_of(launcher)
    jobs, threads = _jobs_and_threads(config, parent.threads if parent else joblib.cpu_count())
    if launcher and cluster == "slurm":
        threads = launcher.cpus_per_task or 1
    else:
        usable_device(config.device)
    is_chosen = any(override_key(word) == "experiments" for word in request.overrides)
    children, plans = {}, {}
    for name in dict.fromkeys(config.experiments):
        children[name] = child(request, name)
        if is_chosen or name not in config.budget.skip:
            plans[name] = make_plan(children[name])
    on_cluster = ClusterWorkers(launcher, folder, jobs) if launcher and cluster else None

    record = replace(new_record(request, "reproduction"), children=list(plans), threads=threads, files=[_VERDICTS])
    with open_run(folder, record, request.place, parent, will_write=[_VERDICTS]) as run:
        log_config(run, request)
        tasks: dict[str, Task] = {}
        records = {}
        for name, plan in plans.items():
            task = Task(children[name], folder / name, record, threads, children[name].seconds)
            if found := find_kept(children[name], plan, KeptRun.of(children[name], plan, threads)):
                records[name] = outcome(task, task(found))
            else:
                tasks |= with_parts(name, task, plan) if on_cluster or jobs > 1 else {name: task}
        if records:
            log.info("Reused %d unchanged experiment(s) whole; reuse=false computes them again.", len(records))
        if tasks:
            slots, early = min(jobs, len(tasks)), [name for name in plans if name not in config.unhurried]
            workers = on_cluster or (LocalWorkers(slots) if slots > 1 else Workers())
            if parent is None:
                log.info("The report grows as they finish: %s", write_report(folder))
            try:
                records |= run_tasks(tasks, workers, early, lambda: parent is None and write_report(folder))
            finally:
                run.tracker.close_dead_runs()
                mark_killed_runs(request.outputs)

        labels = {name: {"experiment": name} for name in plans}
        write_csv(gather(run, "metrics.csv", labels), folder / "metrics.csv")
        skipped = (name for name in children if name not in plans)
        unrun = [
            not_run(children[name].claims(), f"{children[name].config.title} is left out at this budget").assign(
                experiment=name
            )
            for name in skipped
        ]
        write_claims(run, pd.concat([gather(run, "claims.csv", labels), *unrun]))
        (folder / _VERDICTS).write_text(verdict_page(read_frame(folder / "claims.csv"), record), encoding="utf-8")
        absorb(record, {name: records[name] for name in plans})
    return run
