"""The audit's answer, in plain words."""

from pipeline.stages.audit.trial import Trial
from pipeline.types import Metric

GOOD_AUROC = 0.8


def _aurocs(trial: Trial) -> list[Metric]:
    return [row for row in trial.metrics if row.metric == "auroc"]


def _weakest(trial: Trial) -> Metric:
    return min(_aurocs(trial), key=lambda row: row.value)


def _works(trial: Trial) -> bool:
    return trial.converged and all(row.value >= GOOD_AUROC and (row.low or 0) > 0.5 for row in _aurocs(trial))


def _best(trials: list[Trial]) -> str:
    trial = max(trials, key=lambda trial: _weakest(trial).value)
    row, caveat = _weakest(trial), "" if trial.converged else ", and it has not converged"
    interval = f"{row.value:.2f} [{row.low:.2f}, {row.high:.2f}]"
    return f"{trial.name}, whose lowest AUROC is {interval}, on {row.ood_set}{caveat}"


def verdict(trials: list[Trial], chosen: Trial) -> str:
    """A prior works if on every OOD set its AUROC is at least 0.8, with an interval above one half."""
    priors = [trial for trial in trials if trial.is_prior]
    baselines = [trial for trial in trials if not trial.is_prior]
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
    caveat = "" if _works(chosen) else " It falls short of that rule, so expect it to miss OOD rows."
    return " ".join([*sentences, f"The saved detector is {chosen.name}.{caveat}"])
