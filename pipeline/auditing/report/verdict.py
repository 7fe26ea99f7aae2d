"""The audit's answer, in plain words."""

from collections.abc import Collection

import pandas as pd

from pipeline.analysis.quantities import AUROC, FALSE_ALARM_RATE, FLAGGED
from pipeline.auditing.choice import Choice
from pipeline.auditing.entries import BASELINE, LAYER, LOCAL, VIEWS
from pipeline.auditing.splits import Splits
from pipeline.auditing.trial import Trial
from pipeline.core.types import HOW_TO_USE, RUN_FOLDER, Listing, Metric
from pipeline.detection.detector import Detector
from pipeline.detection.scorers.network_views import PATCHES, WHOLE
from pipeline.detection.stored.settings import Packer

GOOD_AUROC = 0.8
_POOR_SHARE = 0.4
_MEANINGS = {
    0.9: "it catches nearly all",
    0.6: "it catches most",
    _POOR_SHARE: "it catches about half",
    0: "it misses most",
}
_HOW = {
    VIEWS: "it lies far from the most similar ordinary inputs, measured in several ways",
    WHOLE: "as a whole, it lies far from the most similar ordinary pictures",
    PATCHES: "some patch of it is unlike all patches of the ordinary pictures",
    LOCAL: "it lies far from the most similar ordinary inputs",
    LAYER: "one layer of the network sees it as unlike the ordinary inputs",
    BASELINE: "a standard method finds it unusual",
}


def _weakest(trial: Trial) -> Metric:
    return min(trial.rows(AUROC), key=lambda row: row.value)


def _works(trial: Trial) -> bool:
    return trial.converged and all(row.value >= GOOD_AUROC and (row.low or 0) > 0.5 for row in trial.rows(AUROC))


def _best(trials: list[Trial]) -> str:
    trial = max(trials, key=lambda trial: _weakest(trial).value)
    row = _weakest(trial)
    caveat = "" if trial.converged else ", and it has not converged"
    interval = f"{row.value:.2f} [{row.low:.2f}, {row.high:.2f}]"
    return f"{trial.name}, whose lowest AUROC is {interval}, on {row.ood_set}{caveat}"


def _meaning(flagged: Metric) -> str:
    return next(words for least, words in _MEANINGS.items() if flagged.value >= least)


def _false_alarms_in_words(ordinary: Metric, detector: Detector) -> str:
    asked = f"the {100 * detector.false_alarm_rate:g} in 100 that were asked for"
    if (ordinary.low or 0) > detector.false_alarm_rate:
        return f"false alarms: more than {asked}"
    if detector.caveat:
        return f"false alarms: too few independent inputs to hold {asked}"
    return f"false alarms: in line with {asked}"


def answer(trial: Trial, detector: Detector, splits: Splits) -> Listing:
    """What the saved detector does, for a reader who knows none of the methods."""
    (ordinary,) = trial.rows(FALSE_ALARM_RATE)
    kinds = {"ordinary": (ordinary, _false_alarms_in_words(ordinary, detector))}
    for row in trial.rows(FLAGGED):
        change = splits.descriptions.get(row.ood_set)
        if row.ood_set in splits.folds:
            kinds[f"of {row.ood_set}, to a separate fit without it"] = row, _meaning(row).replace("it", "that fit", 1)
        elif change:
            kinds[f"altered by us ({row.ood_set}): {change}"] = row, _meaning(row)
        else:
            kinds[f"unusual: {row.ood_set}"] = row, _meaning(row)
    cells = [
        (name, f"{100 * row.value:.0f} ({100 * (row.low or 0):.0f} to {100 * (row.high or 0):.0f})", words)
        for name, (row, words) in kinds.items()
    ]
    caption = (
        "What the saved detector flags, among inputs that had no part in building it. "
        "In parentheses is the likely range, a 95% interval."
    )
    if splits.folds:
        caption += " The rows for classes are not its own, as it knows them all: they tell how a new class would fare."
    if detector.caveat:
        caption = f"The held-out inputs are too few to hold the false-alarm rate. {caption}"
    return Listing(caption, pd.DataFrame(cells, columns=["Of 100 inputs that are", "it flags", "which means"]))


def _saved(choice: Choice, folds: Collection[str]) -> str:
    trial = choice.trial
    how = _HOW.get(trial.inference, "a Bayesian model is uncertain about it")
    text = f"The saved detector flags an input if {how}. The tables call it {trial.name}."
    text += f" It was chosen because {choice.reason}."
    missed = [row.ood_set for row in trial.rows(FLAGGED) if row.value < _POOR_SHARE and row.ood_set not in folds]
    if missed:
        return f"{text} Expect it to miss most inputs like those of {', '.join(missed)}."
    return text


def _priors(trials: list[Trial], has_guards: bool) -> str:
    """A prior works if on every OOD set its AUROC is at least 0.8, with an interval above one half."""
    priors = [trial for trial in trials if trial.is_prior]
    baselines = [trial for trial in trials if trial.inference == BASELINE]
    rule = f"an AUROC of at least {GOOD_AUROC}, clearly above chance, on every OOD set"
    working = [trial.name for trial in priors if _works(trial)]
    failing = [trial.name for trial in priors if not _works(trial)]
    sentences = ["Does Bayesian uncertainty work on these data?"]
    if working:
        sentences.append(f"Uncertainty detects these OOD inputs under {', '.join(working)}, with {rule}.")
        if failing:
            sentences.append(f"It falls short under {', '.join(failing)}.")
    else:
        sentences.append(f"No prior works here: none has {rule}.")
    sentences.append(f"The best prior is {_best(priors)}.")
    if baselines:
        sentences.append(f"The best baseline is {_best(baselines)}.")
    if has_guards:
        sentences.append("These AUROCs leave out the detector's checks for plainly wrong rows, which it calls guards.")
    return " ".join(sentences)


def verdict(
    trials: list[Trial], choice: Choice, detector: Detector, needs: Packer, warnings: list[str], folds: Collection[str]
) -> str:
    """A paragraph each on `warnings` about the rate, the saved detector, its threshold, its command and priors."""
    options = "".join(f" --import {name}" for name in dict.fromkeys(needs.own_modules))
    if detector.map_scorer is not None:
        options += " --maps FOLDER"
    if needs.needs_own_model:
        options += " --model MODULE.FUNCTION"
    doubts = [f"Warning: {text}" for text in (*detector.doubts, *warnings) if text]
    command = f"{HOW_TO_USE} bayes-ood score {RUN_FOLDER} FILE --explain{options}"
    priors = _priors(trials, detector.calibration.has_guards)
    return "\n\n".join(filter(None, [*doubts, _saved(choice, folds), detector.how_calibrated, command, priors]))
