"""Run many experiments as the children of one run."""

import gc
import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd
from hydra import compose
from hydra.errors import HydraException

from pipeline.errors import InputError
from pipeline.run.jobs.children import absorb, gather
from pipeline.run.jobs.experiment import log_config, new_record, run_experiment, write_claims
from pipeline.run.jobs.lifecycle import open_run
from pipeline.run.jobs.plan import Request, make_plan
from pipeline.run.overrides import override_key
from pipeline.run.results.claims import not_run
from pipeline.run.results.folder import Record
from pipeline.text import write_csv

log = logging.getLogger(__name__)


def _child(parent: Request, experiment: str) -> Request:
    inherited = [word for word in parent.overrides if override_key(word) not in ("experiment", "experiments")]
    overrides = [f"experiment={experiment}", *inherited]
    try:
        choices = compose("config", overrides, return_hydra_config=True).hydra.runtime.choices
        return replace(parent, config=compose("config", overrides), choices=dict(choices), overrides=overrides)
    except HydraException as error:
        raise InputError(f"{experiment}: {str(error).splitlines()[0]}") from error


def run_reproduction(request: Request, folder: Path, parent: Record | None = None) -> Record:
    record = new_record(request, "reproduction")
    with open_run(folder, record, request.outputs, parent) as run:
        log_config(run, request)
        names = list(dict.fromkeys(request.config.experiments))
        is_chosen = any(override_key(word) == "experiments" for word in request.overrides)
        skipped = [] if is_chosen else [name for name in names if name in request.config.budget.skip]
        record.children = [name for name in names if name not in skipped]
        children = {}
        for name in names:
            children[name] = _child(request, name)
            if name not in skipped:
                make_plan(children[name])
        record.write(folder)

        records = {}
        for number, name in enumerate(record.children, 1):
            log.info("[%d/%d] %s: %s", number, len(record.children), name, children[name].config.title)
            records[name] = run_experiment(children[name], folder / name, record)
            gc.collect()

        labels = {name: {"experiment": name} for name in records}
        write_csv(gather(run, "metrics.csv", labels), folder / "metrics.csv")
        unrun = [
            not_run(children[name].claims(), "left out at this budget").assign(experiment=name) for name in skipped
        ]
        write_claims(run, pd.concat([gather(run, "claims.csv", labels), *unrun]))
        absorb(record, records)
    return record
