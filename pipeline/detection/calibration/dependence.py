"""Look for rows that depend on each other although no groups or time were given, and measure what that costs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.stats import binom
from torch import Tensor

from pipeline.core.tensors import random_rows, taken
from pipeline.datasets.roles import has_date_name
from pipeline.datasets.schema import is_numeric
from pipeline.datasets.times import as_times
from pipeline.detection.calibration.grouping import GROUPS, TIME, Grouping
from pipeline.detection.calibration.holding_out import Examples, Fit
from pipeline.detection.representations.table.encoding import Encoder
from pipeline.support.errors import InputError

_FEWEST_ROWS, _FEWEST_GROUPS = 50, 10
_PROBED_ROWS, _TESTED_ROWS = 200, 2000
_MOST_COLUMNS_TRIED = 5
_LATER_SHARE = 0.3
_SIGNIFICANCE = 0.001


@dataclass(frozen=True)
class Suspect:
    """A way in which rows may belong together. Without a `column`, it is their order."""

    grouping: Grouping
    column: str = ""

    def warning(self, flagged: float, rate: float, prefix: str) -> str:
        expected = f"expect about {flagged:.0%} of ordinary rows to be flagged, not {100 * rate:g}%"
        if self.grouping.kind == GROUPS:
            return (
                f"Rows with the same {self.column!r} resemble each other. If new rows come from others, {expected}. "
                f"To allow for that, set {prefix}groups to this column."
            )
        if self.column:
            return (
                f"Rows that are close in {self.column!r} resemble each other. For later rows, {expected}. "
                f"To allow for that, set {prefix}time to this column."
            )
        return (
            f"Neighbouring rows resemble each other. If they are in order of time or of subjects, {expected}. "
            f"To allow for that, give {prefix}time or {prefix}groups."
        )


def _nearest_others(features: Tensor, rows: Tensor) -> np.ndarray:
    """The nearest row to each of these that differs from it. Equal rows are the business of `copy_groups`."""
    features = features.clamp(-100, 100)
    norms, found = features.square().sum(1), []
    for some in rows.split(max(1, 2**22 // len(features))):
        distances = torch.addmm(norms, features[some], features.T, alpha=-2).add_(norms[some, None])
        found.append(distances.masked_fill_(distances < 1e-9, torch.inf).argmin(1))
    return torch.cat(found).numpy()


def _is_borne_out(grouping: Grouping, rows: np.ndarray, nearest: np.ndarray) -> bool:
    """Whether a row's nearest neighbour is of its own group or time far more often than by chance."""
    labels = grouping.labels
    if grouping.kind == GROUPS:
        hits, chance = labels[rows] == labels[nearest], np.mean(grouping.sizes[labels] - 1) / len(labels)
    else:
        places, window = labels.argsort(kind="stable").argsort(), max(3, len(labels) // 100)
        hits = (lags := np.abs(places[rows] - places[nearest])) <= window
        # In a table that is sorted by class, rows a little farther off are as alike.
        chance = max(2 * window / len(labels), np.mean((lags > 4 * window) & (lags <= 8 * window)) / 4)
    return bool(hits.mean() > 2 * chance + 0.03 and binom.sf(hits.sum() - 1, len(hits), chance) < _SIGNIFICANCE)


def _candidates(x: pd.DataFrame, unused: pd.DataFrame) -> Iterator[Suspect]:
    """The columns that were left out, those of many categories, and last the rows' order."""
    for name, values in list(unused.items())[:_MOST_COLUMNS_TRIED]:
        with suppress(InputError):
            # Numbers are times only where their name says so.
            if has_date_name(str(name)) or pd.to_numeric(values.head(100), errors="coerce").isna().all():
                yield Suspect(Grouping.of(None, as_times(values, str(name))), str(name))
                continue
        if _FEWEST_GROUPS <= values.nunique() < len(values):
            yield Suspect(Grouping.of(values, None), str(name))
    counts = {name: x[name].nunique() for name in x if not is_numeric(x[name])}
    for name in sorted(counts, key=lambda name: -counts[name])[:_MOST_COLUMNS_TRIED]:
        if counts[name] >= _FEWEST_GROUPS and x.shape[1] > 1:
            yield Suspect(Grouping.of(x[name], None), str(name))
    yield Suspect(Grouping(np.arange(len(x)), TIME))


def suspect_of(x: pd.DataFrame, unused: pd.DataFrame, encoder: Encoder, seed: int) -> Suspect | None:
    """The first way of belonging together that the rows' nearest neighbours bear out."""
    if len(x) < _FEWEST_ROWS:
        return None
    features, rows = encoder.features(encoder.cells(x)), random_rows(len(x), _PROBED_ROWS, seed)
    with_all = _nearest_others(features, rows)
    for suspect in _candidates(x, unused):
        nearest = with_all
        if suspect.column in encoder.names:
            place = list(encoder.names).index(suspect.column)
            own = torch.arange(encoder.columns[place].width) + encoder.starts[place]
            nearest = _nearest_others(features.index_fill(1, own, 0), rows)
        if _is_borne_out(suspect.grouping, rows.numpy(), nearest):
            return suspect
    return None


def flags_on_new(examples: Examples, grouping: Grouping, fit: Fit, rate: float) -> np.ndarray:
    """The flags of the latest rows or of some groups, from a fit that takes the other rows as independent."""
    known, new = replace(examples, declared=grouping).split(_LATER_SHARE, _TESTED_ROWS)
    detector = examples.among(known).split_calibrated(fit, rate, 0.2)
    return detector.assess(taken(examples.x, new))["flag"].to_numpy()


def dependence_warning(suspect: Suspect, flags: np.ndarray, rate: float, prefix: str = "") -> str:
    """Empty, unless these `flags_on_new` are clearly too many."""
    is_high = flags.mean() > 2 * rate and binom.sf(flags.sum() - 1, len(flags), rate) < _SIGNIFICANCE
    return suspect.warning(float(flags.mean()), rate, prefix) if is_high else ""
