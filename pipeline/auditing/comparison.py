"""Try each method, and keep the detector that does best."""

import logging
from dataclasses import dataclass

from pipeline.auditing.bench import Bench
from pipeline.auditing.choice import Choice, best_so_far
from pipeline.auditing.entries import Entry
from pipeline.auditing.options import Host
from pipeline.auditing.trial import Trial
from pipeline.detection.detector import Detector

log = logging.getLogger(__name__)

UNSAVED = "is compared but never saved, since that would take pickle."


@dataclass(frozen=True)
class Outcome:
    """All `trials`, the default's first. The method of the `choice` has this `entry`, and this `detector`.

    `hyperparameters` are the names of all that any fit has reported.
    """

    bench: Bench
    entries: dict[str, Entry]
    trials: list[Trial]
    choice: Choice
    entry: Entry
    detector: Detector
    hyperparameters: list[str]
    notes: list[str]


def compare(bench: Bench, entries: dict[str, Entry], keeps_default: str, host: Host) -> Outcome:
    """The first of the `entries` is the default, which others must beat. It stays if `keeps_default` says why."""
    trials: list[Trial] = []
    candidates: dict[str, Trial] = {}
    notes: list[str] = []
    hyperparameters: dict[str, float] = {}
    for name, entry in entries.items():
        log.info("Trying %s", name)
        trial, detector = bench.run(entry)
        trials.append(trial)
        fit = detector.scorer.report()
        notes += fit.notes
        hyperparameters |= fit.hyperparameters
        if not trial.converged:
            host.note(f"{trial.name} {fit.diagnostics.warning or 'has not converged without a class'}.")
        if entry.can_be_saved:
            candidates[name] = trial
            choice = best_so_far(list(candidates.values()), candidates.get(bench.options.choose or ""), keeps_default)
            if choice.trial is trial:
                chosen_entry, chosen_detector = entry, detector
        else:
            notes.append(f"{name} {UNSAVED}")
        # Only the best so far stays in memory while the next is fitted.
        del detector, fit
    return Outcome(bench, entries, trials, choice, chosen_entry, chosen_detector, list(hyperparameters), notes)
