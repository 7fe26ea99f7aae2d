"""Run one experiment: compute or reuse, write, judge and log."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from pipeline.memory import keep_freed_memory
from pipeline.progress import announce_time
from pipeline.run.jobs.lifecycle import Run, open_run
from pipeline.run.jobs.plan import Plan, Request, make_plan, require_device
from pipeline.run.jobs.reuse import KeptRun
from pipeline.run.results.claims import judge, not_run, published_values
from pipeline.run.results.folder import Record, metrics_frame, read_frame, write_result
from pipeline.run.tracking.store import without_passwords
from pipeline.text import write_csv
from pipeline.types import StageResult

log = logging.getLogger(__name__)

Found = tuple[KeptRun, dict[str, Any]]


def new_record(request: Request, kind: str = "experiment") -> Record:
    overrides = list(map(without_passwords, request.overrides))
    return Record(request.name, request.config.title, request.command, kind=kind, overrides=overrides)


def log_config(run: Run, request: Request) -> None:
    config = request.resolved
    OmegaConf.save(OmegaConf.create(config), run.folder / "config.yaml")
    unused = ["claims", "title", *(["model"] if config["models"] else [])]
    groups = {
        group: request.choices[group]
        for group in ("experiment", "dataset", "model", "inference")
        if group not in unused
    }
    run.tracker.log_parameters({key: value for key, value in config.items() if key not in unused} | groups)


def log_claims(run: Run, claims: pd.DataFrame) -> None:
    counts = claims["verdict"].value_counts()
    run.tracker.log_series({f"claims/{verdict}": [count] for verdict, count in counts.items()})


def write_claims(run: Run, claims: pd.DataFrame) -> None:
    write_csv(claims, run.folder / "claims.csv")
    log_claims(run, claims)


def find_kept(request: Request, plan: Plan, kept: KeptRun | None) -> Found | None:
    return (kept, index) if request.config.reuse and kept and (index := kept.index(plan)) else None


def _reuse(run: Run, kept: KeptRun, index: dict[str, Any]) -> None:
    kept.restore(index, run.folder, run.record)
    log.info("Reused whole from the run of %s; reuse=false computes it again.", run.record.reused_from)
    for note in run.record.notes:
        log.info("%s", note)
    run.tracker.log_metrics(read_frame(run.folder / "metrics.csv"))
    run.tracker.log_series(index["curves"])
    run.tracker.log_tags({"reused_from": run.record.reused_from})
    log_claims(run, read_frame(run.folder / "claims.csv"))


def _compute(run: Run, request: Request, plan: Plan) -> StageResult:
    require_device(plan.context.device)
    keep_freed_memory()
    if not request.altered:
        announce_time(request.name, request.seconds, "on one core, less what is cached")
    record, result = run.record, StageResult()
    for stage in plan.stages:
        result.add(stage(plan.context))

    provenance = plan.context.provenance
    record.data_hashes, record.embedded_sample = provenance.hashes, provenance.is_sample
    record.summary, record.notes = result.summary, result.notes + provenance.notes
    for note in result.notes:
        log.info("%s", note)
    metrics = metrics_frame(result.metrics)
    metrics["published"] = published_values(plan.claims, metrics)
    write_csv(metrics, run.folder / "metrics.csv")
    write_result(run.folder, record, result, metrics)
    run.tracker.log_metrics(metrics)
    run.tracker.log_series(result.curves)
    claims = judge(plan.claims, metrics, request.config.budget.name, provenance=provenance, altered=request.altered)
    write_claims(run, claims.assign(experiment=record.name))
    return result


def run_experiment(request: Request, folder: Path, parent: Record | None = None, found: Found | None = None) -> Run:
    """`found` is its entry in the cache, if the caller has looked that up."""
    with open_run(folder, new_record(request), request.outputs, parent) as run:
        log_config(run, request)
        if found is None:
            # These stand if the run goes no further.
            unjudged = not_run(request.claims(), "the run did not finish").assign(experiment=request.name)
            write_csv(unjudged, run.folder / "claims.csv")
            plan = make_plan(request)
            found = find_kept(request, plan, kept := KeptRun.of(request, plan))
        if found:
            _reuse(run, *found)
        else:
            result = _compute(run, request, plan)
            if kept:
                kept.keep(run.folder, run.record, plan, result.curves)
    return run
