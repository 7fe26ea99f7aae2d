"""Run one experiment: compute or reuse, write, judge and log."""

import logging
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from pipeline.core.tensors import usable_device
from pipeline.core.types import Metric, Picture, Quantity, StageResult, Table
from pipeline.inference.mcmc.convergence import CHAIN_MEASURES
from pipeline.plots.chains import chains_figure
from pipeline.plots.undrawn import without_figures
from pipeline.run.jobs.lifecycle import Run, open_run
from pipeline.run.jobs.plan import Plan, Request, make_plan
from pipeline.run.jobs.reuse import KeptRun
from pipeline.run.results.claims import published_values
from pipeline.run.results.folder import METRIC_COLUMNS, Record, read_frame
from pipeline.run.results.outputs import Outputs
from pipeline.run.results.replicates import Replicates
from pipeline.run.results.tally import once_each
from pipeline.run.results.verdicts import Judge, not_run
from pipeline.run.tracking.metric_names import named_metrics
from pipeline.run.tracking.store import without_passwords
from pipeline.stages.common.context import Context, Trace
from pipeline.stages.common.labels import Labels
from pipeline.stages.common.method_labels import usual_labels
from pipeline.support.errors import DataUnavailableError, InputError, MismatchError
from pipeline.support.memory import keep_freed_memory
from pipeline.support.progress import announce_time, progress
from pipeline.support.text import flattened, listed, write_csv

log = logging.getLogger(__name__)

_MOST_TRACES = 3
Found = tuple[KeptRun, dict[str, Any]]


def new_record(request: Request, kind: str = "experiment") -> Record:
    overrides = list(map(without_passwords, request.overrides))
    return Record(
        request.name,
        request.config.title,
        request.command,
        kind=kind,
        overrides=overrides,
        choices=request.choices,
        links=request.links,
    )


def log_config(run: Run, request: Request) -> None:
    config = request.resolved
    OmegaConf.save(OmegaConf.create(config), run.folder / "config.yaml")
    run.record.papers = request.papers()
    run.record.write(run.folder)
    unused = ["claims", "column", "paper", "papers", "title"]
    if config["models"]:
        unused.append("model")
    groups = {group: request.choices[group] for group in ("experiment", "dataset", "model", "inference")}
    parameters = flattened({key: value for key, value in (config | groups).items() if key not in unused})
    place = request.place
    run.tracker.log_parameters({name: place.discreet(text) for name, text in parameters.items()})


def log_claims(run: Run, claims: pd.DataFrame) -> None:
    counts = once_each(claims)["verdict"].value_counts()
    run.tracker.log_series({f"claims/{verdict}": [count] for verdict, count in counts.items()})


def write_claims(run: Run, claims: pd.DataFrame) -> None:
    write_csv(claims, run.folder / "claims.csv")
    log_claims(run, claims)


def find_kept(request: Request, plan: Plan, kept: KeptRun | None) -> Found | None:
    if kept is None or not request.config.reuse:
        return None
    index = kept.index(plan)
    return (kept, index) if index else None


def _reuse(run: Run, kept: KeptRun, index: dict[str, Any]) -> None:
    kept.restore(index, run.folder, run.record)
    log.info("Reused whole from the run of %s; reuse=false computes it again.", run.record.reused_from)
    for note in run.record.notes:
        log.info("%s", note)
    run.tracker.log_series(index["series"])
    run.tracker.log_tags({"reused_from": run.record.reused_from})
    log_claims(run, read_frame(run.folder / "claims.csv"))


def _chains_picture(traces: list[Trace]) -> Picture:
    worst = sorted(traces, key=lambda trace: -trace.r_hat)[:_MOST_TRACES]
    caption = (
        "Trace and rank plots of f, at the probe where the chains agree least. Chains that have mixed overlap, and "
        "their bars are as high as the dotted lines."
    )
    if len(worst) < len(traces):
        caption += f" These are the {len(worst)} of {len(traces)} fits with the highest R-hat."
    return Picture(chains_figure([(trace.title, trace.values) for trace in worst]), caption)


def _run_stages(plan: Plan) -> StageResult:
    result = StageResult()
    for stage in plan.stages:
        result.add(stage(plan.context))
    if plan.context.traces:
        result.figures["chains"] = _chains_picture(plan.context.traces)
    fitted = [name for name in plan.context.measured if name not in CHAIN_MEASURES]
    if fitted:
        result.tables.setdefault("fitted", Table("What the fits chose, such as hyperparameters by evidence.", fitted))
    return result


def _numbers_alone(request: Request, first: Context) -> list[Metric]:
    """Nobody saves the figures of a later seed or a variant, so none is drawn. Its notes join the first run's."""
    plan = make_plan(request)
    plan.context.provenance.notes = first.provenance.notes
    plan.context.tuned = first.tuned
    # A user's own stage may read from its axes.
    with without_figures() if plan.has_built_in_stages else nullcontext():
        return _run_stages(plan).metrics


def _variants(request: Request, first: Context) -> list[Metric]:
    metrics = []
    for name in request.variants:
        for row in _numbers_alone(request.with_variant(name), first):
            setting = f"{row.setting}, {name}" if row.setting else name
            metrics.append(replace(row, setting=setting, is_detail=True))
    return metrics


def _repeat(request: Request, context: Context) -> dict[int, list[Metric]]:
    """The metrics of the seeds after the first."""
    metrics = {}
    for seed in progress(request.seeds[1:], "seeds"):
        reseeded = request.with_seed(seed)
        metrics[seed] = _numbers_alone(reseeded, context) + _variants(reseeded, context)
    if metrics:
        seeds = request.seeds
        context.provenance.notes.append(
            f"Figures and files are from seed {seeds[0]}. Tables and verdicts are over {len(seeds)} seeds, "
            f"{seeds[0]} to {seeds[-1]} in steps of {seeds.step}; seeds.csv has each one's numbers."
        )
    return metrics


def _told_apart(labels: dict[str, str], suffixes: dict[str, str]) -> dict[str, str]:
    """Each label that is not the only one of its kind gets its suffix."""
    counts = Counter(labels.values())
    return {
        name: f"{label}, {suffixes[name]}".rstrip(", ") if counts[label] > 1 else label
        for name, label in labels.items()
    }


def _words_of_context(context: Context) -> dict[str, dict[str, str]]:
    """Models that would read alike are told apart by their size, or else by their names."""
    models = context.models
    labels = {name: model.label for name, model in models.items()}
    labels = _told_apart(labels, {name: model.size_label for name, model in models.items()})
    labels = _told_apart(labels, {name: name for name in models})
    methods = {name: method.label for name, method in context.inferences.items() if method.label_follows_options}
    words = {"model": labels, "inference": methods}
    limits = {
        name: f"{model.label}, infinite width"
        for name, model in models.items()
        if model.size_label and labels[name] == f"{model.label}, {model.size_label}"
    }
    for name, method in context.inferences.items():
        if method.works_on == "kernel":
            words[f"model under {name}"] = limits
    return words


def _labels(context: Context, result: StageResult, metrics: dict[int, list[Metric]]) -> Labels:
    """A stage's words take precedence. A metric that comes with its name alone says nothing of its quantity."""
    quantities = [row.quantity for rows in metrics.values() for row in rows if row.quantity != Quantity(row.metric)]
    return usual_labels().updated(_words_of_context(context)).updated(result.labels, quantities)


def _by_setting(table: Table) -> Table:
    return table if "setting" in table.rows else replace(table, rows=(*table.rows, "setting"))


def _note_changed_data(request: Request, context: Context) -> None:
    """Generated data follow the seed, and so are meant to change with it."""
    provenance = context.provenance
    if request.earlier_hashes and not (request.has_new_seed and provenance.of_arrays):
        both = request.earlier_hashes | provenance.hashes
        changed = [name for name in both if request.earlier_hashes.get(name) != provenance.hashes.get(name)]
        if changed:
            context.note(f"Warning: the data have changed since the run that this one repeats: {listed(changed)}.")


def _compute(run: Run, request: Request, plan: Plan) -> dict[str, list[float]]:
    """Returns what it has logged to MLflow."""
    record = run.record
    context = plan.context
    usable_device(context.device)
    keep_freed_memory()
    if not request.altered:
        announce_time(request.name, request.seconds, "on one core, less what is cached")
    for note in request.config.notes:
        context.note(note)
    result = _run_stages(plan)
    variants = _variants(request, context)
    if variants:
        result.metrics += variants
        result.tables = {name: _by_setting(table) for name, table in result.tables.items()}
    by_seed = {context.seed: result.metrics} | _repeat(request, context)
    replicates = Replicates.of(by_seed)
    metrics = replicates.means

    _note_changed_data(request, context)
    provenance = context.provenance
    record.data_hashes = provenance.hashes
    record.embedded_sample = provenance.is_sample
    record.summary = result.summary
    record.notes = result.notes + provenance.notes
    for note in result.notes:
        log.info("%s", note)
    metrics[["published", "published_spread"]] = published_values(plan.claims, metrics, bool(provenance.absent))
    write_csv(metrics[[*METRIC_COLUMNS[:-1], "published", "error", "published_spread"]], run.folder / "metrics.csv")
    if len(replicates.by_seed) > len(metrics):
        result.files["seeds.csv"] = partial(write_csv, replicates.by_seed[["seed", "network", *METRIC_COLUMNS]])
    if result.served:
        from pipeline.run.tracking.model_files import model_files

        result.files |= model_files(result.served)
    outputs = Outputs(result, metrics, _labels(context, result, by_seed), replicates.key)
    outputs.write(run.folder, record)
    series = named_metrics(metrics) | result.curves
    run.tracker.log_series(series)
    budget = request.config.budget.name
    judge = Judge(replicates, budget, provenance, request.altered, outputs.labels, outputs.shown_in, outputs.figure_of)
    write_claims(run, judge.verdicts(plan.claims).assign(experiment=record.name))
    return series


def _write_unjudged(run: Run, request: Request, reason: str) -> None:
    write_csv(not_run(request.claims(), reason).assign(experiment=request.name), run.folder / "claims.csv")


def _reuse_or_compute(run: Run, request: Request) -> None:
    # These stand if the run goes no further.
    _write_unjudged(run, request, "the run did not finish")
    plan = make_plan(request)
    kept = KeptRun.of(request, plan)
    found = find_kept(request, plan, kept)
    if found:
        _reuse(run, *found)
        return
    with plan.style.applied():
        series = _compute(run, request, plan)
    if kept:
        kept.keep(run.folder, run.record, plan, series)


def _skipped_errors(request: Request, parent: Record | None) -> tuple[type[InputError], ...]:
    """A sweep goes without its impossible pairs, and a reproduction without the data that cannot be had."""
    if parent and parent.kind == "sweep":
        return (MismatchError,)
    return (DataUnavailableError,) if parent and not request.config.require_full_data else ()


def run_experiment(request: Request, folder: Path, parent: Record | None = None, found: Found | None = None) -> Run:
    """`found` is its entry in the cache, if the caller has looked that up."""
    with open_run(folder, new_record(request), request.place, parent) as run:
        log_config(run, request)
        try:
            if found:
                _reuse(run, *found)
            else:
                _reuse_or_compute(run, request)
        except _skipped_errors(request, parent) as error:
            run.record.status = "SKIPPED"
            run.record.error = str(error)
            log.info("Skipped: %s", error)
            _write_unjudged(run, request, str(error))
    return run
