"""Run one experiment: compute, write, judge and log."""

import logging
from pathlib import Path

import pandas as pd
from omegaconf import OmegaConf

from pipeline.run.jobs.lifecycle import Run, open_run
from pipeline.run.jobs.plan import Request, make_plan
from pipeline.run.results.claims import judge, not_run, published_values
from pipeline.run.results.folder import Record, metrics_frame, write_result
from pipeline.text import write_csv
from pipeline.types import StageResult

log = logging.getLogger(__name__)


def new_record(request: Request, kind: str = "experiment") -> Record:
    return Record(request.name, request.config.title, request.command, kind=kind, overrides=request.overrides)


def log_config(run: Run, request: Request) -> None:
    config = request.resolved()
    OmegaConf.save(OmegaConf.create(config), run.folder / "config.yaml")
    unused = ["claims", "title", *(["model"] if config["models"] else [])]
    groups = {
        group: request.choices[group]
        for group in ("experiment", "dataset", "model", "inference")
        if group not in unused
    }
    run.tracker.log_parameters({key: value for key, value in config.items() if key not in unused})
    run.tracker.log_parameters(groups)


def write_claims(run: Run, claims: pd.DataFrame) -> None:
    write_csv(claims, run.folder / "claims.csv")
    counts = claims["verdict"].value_counts()
    run.tracker.log_series({f"claims/{verdict}": [count] for verdict, count in counts.items()})


def run_experiment(request: Request, folder: Path, parent: Record | None = None) -> Record:
    record = new_record(request)
    with open_run(folder, record, request.outputs, parent) as run:
        log_config(run, request)
        # These stand if the run goes no further.
        write_csv(
            not_run(request.claims(), "the run did not finish").assign(experiment=record.name),
            folder / "claims.csv",
        )
        plan, result = make_plan(request), StageResult()
        for stage in plan.stages:
            result.add(stage(plan.context))

        provenance = plan.context.provenance
        record.data_hashes, record.embedded_sample = provenance.hashes, provenance.is_sample
        record.summary, record.notes = result.summary, result.notes + provenance.notes
        for note in result.notes:
            log.info("%s", note)
        metrics = metrics_frame(result.metrics)
        metrics["published"] = published_values(plan.claims, metrics)
        write_csv(metrics, folder / "metrics.csv")
        write_result(folder, record, result, metrics)
        run.tracker.log_metrics(metrics)
        run.tracker.log_series(result.curves)
        budget = request.config.budget.name
        claims = judge(plan.claims, metrics, budget, provenance=provenance, altered=request.altered)
        write_claims(run, claims.assign(experiment=record.name))
    return record
