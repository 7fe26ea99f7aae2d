"""The audit's answer, in plain words."""

from pipeline.core.types import RUN_FOLDER, Metric
from pipeline.detection.detector import Detector
from pipeline.detection.stored.settings import Packer
from pipeline.stages.audit.choice import Choice
from pipeline.stages.audit.entries import BASELINE
from pipeline.stages.audit.trial import Trial

GOOD_AUROC = 0.8
_GOOD_SHARE = 0.5


def _weakest(trial: Trial) -> Metric:
    return min(trial.rows("auroc"), key=lambda row: row.value)


def _works(trial: Trial) -> bool:
    return trial.converged and all(row.value >= GOOD_AUROC and (row.low or 0) > 0.5 for row in trial.rows("auroc"))


def _best(trials: list[Trial]) -> str:
    trial = max(trials, key=lambda trial: _weakest(trial).value)
    row, caveat = _weakest(trial), "" if trial.converged else ", and it has not converged"
    interval = f"{row.value:.2f} [{row.low:.2f}, {row.high:.2f}]"
    return f"{trial.name}, whose lowest AUROC is {interval}, on {row.ood_set}{caveat}"


def _share(row: Metric) -> str:
    digits = 0 if row.ood_set else 1
    return f"{row.value:.{digits}%} [{100 * (row.low or 0):.{digits}f}, {100 * (row.high or 0):.{digits}f}]"


def _saved(choice: Choice, false_alarm_rate: float, shortage: str, options: str) -> list[str]:
    trial, (false_alarms,) = choice.trial, choice.trial.rows("false_alarm_rate")
    shares = "; ".join(f"{_share(row)} of {row.ood_set}" for row in trial.rows("flagged"))
    flags = (
        f"At a false-alarm rate of {100 * false_alarm_rate:g}% it flags {_share(false_alarms)} of ordinary rows, "
        f"and {shares}. Brackets are 95% intervals, on rows that had no part in the choice."
    )
    if shortage:
        flags = f"But {shortage}"
    elif missed := [row.ood_set for row in trial.rows("flagged") if row.value < _GOOD_SHARE]:
        flags += f" Expect it to miss most rows like those of {', '.join(missed)}."
    command = f"Use it with: bayes-ood score {RUN_FOLDER} FILE --explain{options}"
    return [f"The saved detector is {trial.name}. It was chosen because {choice.reason}. {flags}", command]


def _priors(trials: list[Trial]) -> str:
    """A prior works if on every OOD set its AUROC is at least 0.8, with an interval above one half."""
    priors = [trial for trial in trials if trial.is_prior]
    baselines = [trial for trial in trials if trial.inference == BASELINE]
    rule = f"an AUROC of at least {GOOD_AUROC}, clearly above chance, on every OOD set"
    if working := [trial.name for trial in priors if _works(trial)]:
        sentences = [f"Uncertainty detects these OOD inputs under {', '.join(working)}, with {rule}."]
        if failing := [trial.name for trial in priors if not _works(trial)]:
            sentences.append(f"It falls short under {', '.join(failing)}.")
    else:
        sentences = [f"No prior works here: none has {rule}."]
    sentences.append(f"The best prior is {_best(priors)}.")
    if baselines:
        sentences.append(f"The best baseline is {_best(baselines)}.")
    return " ".join([*sentences, "These AUROCs are of each method's own score, without the detector's guards."])


def verdict(trials: list[Trial], choice: Choice, detector: Detector, needs: Packer, warnings: list[str]) -> str:
    """A paragraph each on the saved detector, on any `warnings` about its rate, on its command and on the priors."""
    rate, options = detector.false_alarm_rate, "".join(f" --import {name}" for name in dict.fromkeys(needs.own_modules))
    if needs.needs_own_model:
        options += " --model MODULE.FUNCTION"
    saved, command = _saved(choice, rate, detector.calibration.shortage(rate), options)
    return "\n\n".join([saved, *(f"Warning: {text}" for text in warnings if text), command, _priors(trials)])
