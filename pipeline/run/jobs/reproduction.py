"""Run many experiments as the children of one run."""

import logging
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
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
from pipeline.run.jobs.user_configs import check_user_configs
from pipeline.run.jobs.workers import LocalWorkers, Task, Workers, limited_threads
from pipeline.run.overrides import override_key
from pipeline.run.results.findings import findings_table, judged_findings
from pipeline.run.results.folder import Record, read_frame
from pipeline.run.results.ownership import mark_killed_runs
from pipeline.run.results.papers import papers_among
from pipeline.run.results.report import write_report
from pipeline.run.results.verdict_page import verdict_page
from pipeline.run.results.verdicts import not_run
from pipeline.support.errors import InputError, require_count
from pipeline.support.memory import available_bytes
from pipeline.support.text import write_csv

log = logging.getLogger(__name__)

_BYTES_A_JOB = 1.5e9
_VERDICTS = "verdicts.md"
_FINDINGS = "findings.csv"
# Below this, starting other processes would cost more than it saves.
_SECONDS_WORTH_JOBS = 120
# The keys that are a reproduction's alone. Its experiments inherit all other overrides.
_PARENTS_KEYS = re.compile(r"experiments?|unhurried|shortened|jobs|hydra[./](?!searchpath).*")


def composed_child(parent: Request, experiment: str) -> Request:
    inherited = [word for word in parent.overrides if not _PARENTS_KEYS.fullmatch(override_key(word))]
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
    check_user_configs(config, choices, parent.config_folders)
    return replace(parent, config=resolve_paths(config, parent.start), choices=choices, overrides=overrides, typed="")


def _jobs_and_threads(config: DictConfig, cores: int) -> tuple[int, int]:
    """How many jobs run at once, and the threads of each."""
    for key in ("jobs", "threads"):
        if config[key] is not None:
            require_count(key, config[key])
    jobs = config.jobs
    if jobs is None:
        within_cores = cores // (config.threads or 1)
        within_memory = int(available_bytes() / _BYTES_A_JOB)
        jobs = max(1, min(within_cores, within_memory))
    return jobs, config.threads or max(1, cores // jobs)


def run_alone(request: Request, folder: Path) -> Run:
    """One experiment. If it is long and has parts, such as networks to train, those run first as jobs on the CPU."""
    plan = None
    # The experiment's own run records whatever is wrong with it.
    with suppress(InputError):
        if request.config.device == "cpu" and request.seconds > _SECONDS_WORTH_JOBS:
            jobs, threads = _jobs_and_threads(request.config, joblib.cpu_count())
            if jobs > 1:
                plan = make_plan(request)
    if plan is None or len(plan.parts) < 2:
        return run_experiment(request, folder)
    with limited_threads(threads):
        cache_entry = find_kept(request, plan, KeptRun.of(request, plan))
        if not cache_entry:
            parts = part_tasks(request.name, Task(request, folder, None, threads, request.seconds), plan)
            run_tasks(parts, LocalWorkers(min(jobs, len(parts))))
        return run_experiment(request, folder, None, cache_entry)


def _left_out(request: Request) -> Collection[str]:
    """The experiments that the budget leaves out, unless the command has listed which to run."""
    are_listed = any(override_key(word) == "experiments" for word in request.overrides)
    return () if are_listed else request.config.budget.skip


def _write_results(run: Run, children: dict[str, Request], records: dict[str, Record]) -> None:
    """Gather the numbers and claims of all `children`. Those without a record were left out."""
    labels = {name: {"experiment": name} for name in records}
    write_csv(gather(run, "metrics.csv", labels), run.folder / "metrics.csv")
    claims = [gather(run, "claims.csv", labels)]
    for name, child in children.items():
        if name not in records:
            reason = f"{child.config.title} is left out at this budget"
            claims.append(not_run(child.claims(), reason).assign(experiment=name))
    write_claims(run, pd.concat(claims))
    run.record.papers = {
        name: paper for record in (run.record, *records.values()) for name, paper in record.papers.items()
    }
    papers = papers_among([run.record.papers])
    written = read_frame(run.folder / "claims.csv")
    findings = judged_findings(written, papers)
    write_csv(findings_table(findings), run.folder / _FINDINGS)
    budget = run.record.choices.get("budget")
    origin = f"Written by a reproduction under `budget={budget}`, with bayes-ood {run.record.code_version}."
    (run.folder / _VERDICTS).write_text(verdict_page(written, findings, papers, origin), encoding="utf-8")
    absorb(run.record, records)


def run_reproduction(
    request: Request,
    folder: Path,
    parent: Record | None,
    launcher: DictConfig | None,
    make_child: Callable[[Request, str], Request] = composed_child,
) -> Run:
    """With one of submitit's as the `launcher`, each experiment is a job of its own."""
    config = request.config
    jobs, threads = _jobs_and_threads(config, parent.threads if parent else joblib.cpu_count())
    if launcher and cluster_of(launcher) == "slurm":
        threads = launcher.cpus_per_task or 1
    else:
        usable_device(config.device)
    children, plans = {}, {}
    for name in dict.fromkeys(config.experiments):
        children[name] = make_child(request, name)
        if name not in _left_out(request):
            plans[name] = make_plan(children[name])
    workers: Workers | None = None
    if launcher and cluster_of(launcher):
        workers = ClusterWorkers(launcher, folder, jobs)
    is_parallel = workers is not None or jobs > 1

    files = [_VERDICTS, _FINDINGS]
    record = replace(new_record(request, "reproduction"), children=list(plans), threads=threads, files=list(files))
    with open_run(folder, record, request.place, parent, will_write=files) as run:
        log_config(run, request)
        tasks: dict[str, Task] = {}
        records = {}
        for name, plan in plans.items():
            child = children[name]
            task = Task(child, folder / name, record, threads, child.seconds)
            cache_entry = find_kept(child, plan, KeptRun.of(child, plan, threads))
            if cache_entry:
                records[name] = outcome(task, task(cache_entry))
            elif is_parallel:
                tasks |= with_parts(name, task, plan)
            else:
                tasks[name] = task
        if records:
            log.info("Reused %d unchanged experiment(s) whole; reuse=false computes them again.", len(records))
        if tasks:
            if workers is None:
                slots = min(jobs, len(tasks))
                workers = LocalWorkers(slots) if slots > 1 else Workers()
            update_report = None
            if parent is None:
                update_report = partial(write_report, folder)
                log.info("The report grows as they finish: %s", update_report())
            early = [name for name in plans if name not in config.unhurried]
            try:
                records |= run_tasks(tasks, workers, early, update_report)
            finally:
                run.tracker.close_dead_runs()
                run.tracker.replace_interrupted()
                mark_killed_runs(request.outputs)
        _write_results(run, children, {name: records[name] for name in plans})
    return run
