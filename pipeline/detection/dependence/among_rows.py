"""Find out whether a table's rows belong together: by a column, by their order, or as near-duplicates."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.stats import binom
from torch import Tensor

from pipeline.core.tensors import taken
from pipeline.detection.calibrating import calibrated_on
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.calibration.splitting import Splitter, thinned
from pipeline.detection.dependence import among_inputs
from pipeline.detection.dependence.near_duplicates import near_duplicate_sets
from pipeline.detection.fitting import Examples
from pipeline.detection.ordinary_rows import OrdinaryRows
from pipeline.detection.representations.table.encoding import Encoder
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.scorers.presets import default_scorer
from pipeline.detection.scorers.scorer import Call, Scorer, directly
from pipeline.inputs.tables.copies import first_rows
from pipeline.inputs.tables.roles import has_date_name, has_subject_name
from pipeline.inputs.tables.schema import is_numeric
from pipeline.inputs.tables.times import as_times
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, find_names

_FEWEST_GROUPS = 10
# From this many on, the values of a column are too many to be kinds of row.
_MANY_GROUPS = 30
_MOST_COLUMNS_TRIED = 5
_LATER_SHARE = 0.3
_TESTED_ROWS = 2000
_CALIBRATION_SHARE = 0.2
_USUAL_RATE = 0.05
_ROWS_FOR_SCALES = 5000


class _Dependence(NamedTuple):
    """If a column has shown the `grouping`, its values are the `groups` or the `time`, under its name."""

    grouping: Grouping
    groups: pd.Series | None = None
    time: pd.Series | None = None


def flags_on_new(
    examples: Examples, grouping: Grouping, scorer: Scorer, rate: float, call: Call = directly
) -> np.ndarray:
    """The flags of the latest rows or of some groups, from a fit that takes the other rows as independent."""
    known_rows, new_rows = Splitter(grouping, examples.seed).split(_LATER_SHARE, _TESTED_ROWS)
    known = examples.among(known_rows)
    split = known.splitter.split_for(rate, _CALIBRATION_SHARE)
    detector = known.training(split.train).detector(scorer, call=call)
    detector = calibrated_on(detector, known, split.held_out, rate)
    return detector.assess(taken(examples.x, new_rows))["flag"].to_numpy()


def _is_in_runs(values: pd.Series) -> bool:
    """Whether the rows of each value stand together."""
    return bool((np.diff(pd.factorize(values)[0]) >= 0).all())


def _is_sorted(values: pd.Series) -> bool:
    if is_numeric(values):
        is_ordered = values.is_monotonic_increasing or values.is_monotonic_decreasing
    else:
        is_ordered = _is_in_runs(values)
    return is_ordered and values.iloc[0] != values.iloc[-1]


def _may_name_subjects(name: str, values: pd.Series) -> bool:
    """A few words, such as a dozen kinds of product, name kinds of row. Those will come again."""
    if has_subject_name(name):
        return not is_numeric(values) or bool((values % 1 == 0).all())
    if is_numeric(values):
        return False
    labels = pd.Series(values.unique()).astype(str)
    return len(labels) >= _MANY_GROUPS or labels.str.contains(r"\d").all() or _is_in_runs(values)


def _as_time(name: str, values: pd.Series) -> pd.Series | None:
    """Numbers are times only where their name says so."""
    if has_date_name(name) or pd.to_numeric(values.head(100), errors="coerce").isna().all():
        with suppress(InputError):
            return pd.Series(as_times(values, name), values.index, name=name)
    return None


@dataclass(frozen=True)
class _Search:
    """`unused` are the columns that were left out, and the user has asked for those `kept` as features.

    Where the rows' nearest neighbours leave it open whether a way of belonging together matters, the default scorer
    for this `scaling` tries it.
    """

    examples: Examples
    unused: pd.DataFrame
    kept: Sequence[str]
    scaling: str

    @cached_property
    def _encoder(self) -> Encoder:
        rows = thinned(self.examples.rows, _ROWS_FOR_SCALES, self.examples.seed)
        return Encoder.fit(self.examples.x.iloc[rows], self.scaling)

    @cached_property
    def _features(self) -> Tensor:
        return self._encoder.features(self._encoder.cells(self.examples.x)).clamp_(-100, 100)

    def _features_without(self, names: Sequence[str]) -> Tensor:
        encoder = self._encoder
        is_used = torch.ones(encoder.width, dtype=torch.bool)
        for column, start in zip(encoder.columns, encoder.starts, strict=True):
            is_used[start : start + column.width] = column.name not in names
        return self._features if is_used.all() else self._features[:, is_used]

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        return among_inputs.nearest_others(self._features, self.examples.seed)

    def _raises_false_alarms(self, grouping: Grouping, without: str = "") -> bool:
        """Whether new groups or later rows get clearly too many flags from a fit that ignores the `grouping`."""
        examples = replace(self.examples, x=self.examples.x.drop(columns=without, errors="ignore"), y=None)
        try:
            flags = flags_on_new(examples, grouping, default_scorer(self.scaling), _USUAL_RATE)
        except InputError:
            # Too few rows are left for a fit.
            return False
        is_rare = binom.sf(flags.sum() - 1, len(flags), _USUAL_RATE) < among_inputs.SIGNIFICANCE
        return bool(flags.mean() > 2 * _USUAL_RATE and is_rare)

    def _by_groups(self, name: str, values: pd.Series) -> _Dependence | None:
        groups = values.map({value: as_label(value) for value in values.unique()}).fillna("").rename(name)
        grouping = replace(Grouping.of(groups, None), found=f"Rows with the same {name!r} resemble each other")
        rows, nearest = self._nearest
        if name in self.examples.x:
            rows, nearest = among_inputs.nearest_others(self._features_without([name]), self.examples.seed)
        labels, sizes = grouping.labels, grouping.sizes
        if not among_inputs.beats_chance(labels[rows] == labels[nearest], np.mean(sizes[labels] - 1) / len(labels)):
            return None
        is_plain = has_subject_name(name) and len(sizes) >= _MANY_GROUPS
        return _Dependence(grouping, groups=groups) if is_plain or self._raises_false_alarms(grouping, name) else None

    def _moves_slowly(self, grouping: Grouping, lags: np.ndarray, count: int) -> bool:
        """Whether later rows differ. `lags` lie between some of `count` rows and their nearest neighbours."""
        window = max(3, count // 100)
        chance = max(2 * window / count, np.mean((lags > 4 * window) & (lags <= 8 * window)) / 4)
        return among_inputs.beats_chance(lags <= window, chance) and self._raises_false_alarms(grouping)

    def _by_time(self, time: pd.Series) -> _Dependence | None:
        grouping = replace(Grouping.of(None, time), found=f"Rows that are close in {time.name!r} resemble each other")
        lags = among_inputs.lags_between(grouping.labels, *self._nearest)
        matters = among_inputs.are_often_adjacent(lags, len(time)) or self._moves_slowly(grouping, lags, len(time))
        return _Dependence(grouping, time=time) if matters else None

    def _by_columns(self) -> Iterator[_Dependence | None]:
        """Groups come first, as holding out later rows would leave a subject's earlier ones in training."""
        x = self.examples.x
        unused = self.unused.iloc[:, :_MOST_COLUMNS_TRIED]
        times = {name: _as_time(str(name), values) for name, values in unused.items()}
        for name, values in unused.items():
            if times[name] is None and _FEWEST_GROUPS <= values.nunique() < len(values):
                yield self._by_groups(str(name), values)
        names = [name for name in x if name not in self.kept and x.shape[1] > 1 and _may_name_subjects(name, x[name])]
        counts = {name: x[name].nunique() for name in names}
        for name in sorted(names, key=lambda name: -counts[name])[:_MOST_COLUMNS_TRIED]:
            if _FEWEST_GROUPS <= counts[name] < len(x):
                yield self._by_groups(name, x[name])
        yield from (self._by_time(time) for time in times.values() if time is not None)

    def _is_series(self, grouping: Grouping, rows: np.ndarray) -> bool:
        """Whether these rows follow each other. In a sorted table, later rows differ although new ones will not."""
        x, y = self.examples.x, self.examples.y
        keys = [name for name, values in x.items() if _is_sorted(values)]
        features = self._features_without(keys)
        if len(rows) < among_inputs.FEWEST_ROWS or not features.shape[1]:
            return False
        if keys or len(rows) < len(x):
            probed, nearest = among_inputs.nearest_others(features[rows], self.examples.seed)
        else:
            probed, nearest = self._nearest
        lags = np.abs(probed - nearest)
        is_sorted = bool(keys) or self._sorted_classes() is not None or (y is not None and _is_sorted(y))
        if among_inputs.are_mostly_adjacent(lags, len(rows)):
            return True
        return not is_sorted and self._moves_slowly(grouping, lags, len(rows))

    def _sorted_classes(self) -> pd.Series | None:
        """The target or the column of categories that the table is sorted by, if any."""
        x, y = self.examples.x, self.examples.y
        columns = [values for _, values in x.items() if not is_numeric(values)]
        if y is not None and self.examples.task == "classification":
            columns.insert(0, y)
        return next((values for values in columns if _is_in_runs(values) and values.nunique() > 1), None)

    def _by_rows(self) -> _Dependence | None:
        """Near-duplicates in the columns of numbers; or the order, if their sets too follow each other."""
        count = len(self.examples.x)
        numbers = self._features[:, self._encoder.continuous]
        sets = near_duplicate_sets([numbers], self.examples.grouping.labels, self.examples.seed)
        in_order = among_inputs.by_order(np.arange(count), self._sorted_classes())
        if self._is_series(in_order, np.arange(count) if sets is None else np.sort(first_rows(sets))):
            return _Dependence(in_order)
        return None if sets is None else _Dependence(among_inputs.by_near_duplicates(sets))

    def dependence(self) -> _Dependence | None:
        if len(self.examples.x) < among_inputs.FEWEST_ROWS:
            return None
        by_column = next(filter(None, self._by_columns()), None)
        return by_column or self._by_rows()


def with_dependence(
    table: TableRows, rows: OrdinaryRows, unused: pd.DataFrame, kept: Sequence[str], task: str, seed: int
) -> tuple[TableRows, OrdinaryRows, Grouping | None]:
    """How the rows belong together, as given or as found. A column that is found to name their groups is no feature.

    The user has asked for the columns `kept` as features.
    """
    if rows.groups is not None or rows.time is not None or rows.calibration is not None:
        return table, rows, rows.grouping
    names = table.schema.names
    features = [names[place] for place in find_names([*kept, *table.bounds], names) if place is not None]
    dependence = _Search(Examples(table, rows.x, rows.y, task, seed), unused, features, table.scaling).dependence()
    if dependence is None:
        return table, rows, None
    grouping, groups, time = dependence
    if groups is not None or time is not None:
        rows = replace(rows, groups=groups, time=time, found=grouping.found)
    if groups is not None and groups.name in names:
        rows = replace(rows, x=rows.x.drop(columns=groups.name))
        table = replace(table, schema=table.schema.without(str(groups.name)))
    return table, rows, grouping
