"""Which method an audit saves, and why."""

from typing import NamedTuple

import numpy as np

from pipeline.auditing.trial import Trial

# A method replaces the default if it leads by this share of the OOD rows, in this share of the resamples.
_LEAD = 0.02
_CONFIDENCE = 0.975


class Choice(NamedTuple):
    trial: Trial
    reason: str


def _leads_clearly(trial: Trial, default: Trial) -> bool:
    return bool(np.quantile(trial.selection[1:] - default.selection[1:], 1 - _CONFIDENCE) > _LEAD)


def best_so_far(trials: list[Trial], asked: Trial | None, keeps_default: str) -> Choice:
    """Among `trials` that can be saved, of which the first is the default. It stays if `keeps_default` says why."""
    if asked:
        return Choice(asked, "stage.choose asks for it")
    default, *others = trials
    if keeps_default:
        return Choice(default, f"it is the default, and {keeps_default}")
    leading = [trial for trial in others if trial.converged and _leads_clearly(trial, default)]
    if leading:
        best = max(leading, key=lambda trial: trial.selection[0])
        shares = f"{best.selection[0]:.0%} against the default's {default.selection[0]:.0%}"
        return Choice(best, f"it flagged the most of the OOD rows kept for the choice, {shares}")
    return Choice(default, "it is the default, and no other flagged clearly more of the OOD rows kept for the choice")
