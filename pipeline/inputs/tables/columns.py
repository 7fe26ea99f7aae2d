"""The one rule that gives each column of training rows its role, for a file as for a frame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from pipeline.inputs.tables import roles
from pipeline.inputs.tables.readers.source import RowSource
from pipeline.inputs.tables.schema import FAULT, Schema
from pipeline.inputs.tables.survey import Survey, surveys
from pipeline.support.errors import InputError
from pipeline.support.text import listed

ON_REQUEST = "on request"


def names_in(given: Any) -> list[str]:
    """One name, several, or None."""
    if given is None:
        return []
    if pd.api.types.is_list_like(given):
        return [str(name) for name in given]
    return [str(given)]


@dataclass(frozen=True)
class Wishes:
    """What the user has said of the columns. Each is one name, several, or None.

    The columns `aside` are read as they are spelled, and are no features. Messages put `prefix` before an option.
    """

    target: Any = None
    ignore: Any = None
    keep: Any = None
    categorical: Any = None
    aside: Any = None
    not_missing: Sequence[str] = ()
    task: str = "auto"
    prefix: str = ""


@dataclass
class Columns:
    """`schema` reads the features. `frame` also holds the target, and as text any column that may tie rows together.

    `left_out` has the names of the columns that are no features, under each reason.
    """

    schema: Schema
    frame: pd.DataFrame
    target: str | None
    left_out: dict[str, list[str]] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return [f"Columns left out ({reason}): {listed(names, 30)}." for reason, names in self.left_out.items()]

    def features(self, schema: Schema) -> pd.DataFrame:
        names = [feature for name in schema.names for feature in schema.features(name)]
        if FAULT in self.frame:
            names.append(FAULT)
        return self.frame[names]

    def unused(self) -> pd.DataFrame:
        """The dates and identifiers, and what was left out on request."""
        reasons = (roles.DATES, roles.IDENTIFIERS, ON_REQUEST)
        names = [name for reason in reasons for name in self.left_out.get(reason, [])]
        # A column of vectors that is left out is never read.
        return self.frame[[name for name in names if name in self.frame]]


class _Named(NamedTuple):
    """The columns that the wishes name, as the source spells them."""

    target: list[str]
    ignore: list[str]
    keep: list[str]
    categorical: list[str]
    aside: list[str]


def _as_spelled(source: RowSource, given: Any) -> list[str]:
    return [source.names[place] for place in source.locate(names_in(given))]


def _holds_categories(source: RowSource, survey: Survey, named: _Named, task: str) -> bool:
    """Whether the column is read as categories even if its cells are numbers."""
    name = source.names[survey.place]
    if name in named.target:
        return task == "classification" or (task == "auto" and roles.are_named_classes(survey))
    if name in named.categorical or roles.is_code(name, survey, is_kept=name in named.keep):
        return True
    return source.holds_codes(survey.place, survey.is_whole)


def _unit(source: RowSource, survey: Survey, way_out: str) -> str | None:
    """None for categories. A cell that does not fit a column of numbers is an error, unless such cells are flagged."""
    stray = survey.stray_cell()
    if stray is None:
        return survey.number_unit()
    if source.flags_bad_cells:
        return survey.unit
    index, fault = stray
    raise source.cell_error(survey.rows[index], survey.place, survey.cells[index], f"{fault}, or set {way_out}.")


def _first_schema(source: RowSource, wishes: Wishes, named: _Named) -> tuple[Schema, dict[str, list[str]]]:
    """The schema of all columns that are read, and those that their names and kinds of cells rule out as features."""
    schema = Schema([], delimiter=source.delimiter, not_missing=list(wishes.not_missing))
    left_out = defaultdict(list)
    wanted = {*named.target, *named.keep, *named.categorical}
    for name, survey in zip(source.names, surveys(source), strict=True):
        is_target = name in named.target
        if name in named.aside and not is_target:
            schema.names.append(name)
            continue
        reason = ON_REQUEST if name in named.ignore else roles.reason_before_reading(name, survey)
        if reason and name not in wanted:
            left_out[reason].append(name)
            # These are still read as text, since they may tie rows together.
            if reason in (ON_REQUEST, roles.DATES) and not survey.vector_length:
                schema.names.append(name)
            continue

        schema.names.append(name)
        if survey.vector_length and not is_target:
            schema.vectors[name] = survey.vector_length
            continue
        unit = None
        if not _holds_categories(source, survey, named, wishes.task):
            way_out = "task=classification" if is_target else "categorical to this column"
            unit = _unit(source, survey, wishes.prefix + way_out)
        if unit is None:
            schema.not_missing.extend(source.spelled_like_missing(survey.place))
        else:
            schema.units[name] = unit
    return schema, left_out


def _identifiers_and_counters(frame: pd.DataFrame, features: list[str], chosen: set[str]) -> dict[str, list[str]]:
    """Of the `features` that the user has not `chosen`, by reason. Only their typed values show these."""
    left_out = defaultdict(list)
    for name in features:
        if name in chosen:
            continue
        if roles.is_identifier(name, frame[name]):
            left_out[roles.IDENTIFIERS].append(name)
        elif roles.counts_rows(frame[name]):
            left_out[roles.COUNTERS].append(name)
    # Columns of even steps with nothing beside them are a design, such as doses.
    if sum(map(len, left_out.values())) == len(features):
        left_out.pop(roles.COUNTERS, None)
    return left_out


def _remaining(names: list[str], left_out: dict[str, list[str]]) -> list[str]:
    dropped = set().union(*left_out.values())
    return [name for name in names if name not in dropped]


def read_columns(source: RowSource, wishes: Wishes) -> Columns:
    """Dates, identifiers, free text, counters of the rows, and empty or unnamed columns are no features."""
    named = _Named(*(_as_spelled(source, getattr(wishes, wish)) for wish in _Named._fields))
    schema, left_out = _first_schema(source, wishes, named)
    frame = source.read(schema)

    features = [name for name in _remaining(schema.names, left_out) if name not in named.target + named.aside]
    chosen = {*schema.vectors, *named.keep, *named.categorical}
    left_out = {**left_out, **_identifiers_and_counters(frame, features, chosen)}
    features = _remaining(features, left_out)

    target = named.target[0] if named.target else None
    units = {name: schema.units[name] for name in features if name in schema.units}
    schema = replace(schema, names=features, units=units, target_unit=schema.units.get(target or "", ""))
    columns = Columns(schema, frame, target, left_out)
    if not features:
        advice = f"{wishes.prefix}keep keeps a column."
        raise InputError(" ".join([f"{source.origin} has no feature columns.", *columns.notes, advice]))
    return columns
