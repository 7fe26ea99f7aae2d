"""The one rule that gives each column of training rows its role, for a file as for a frame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pipeline.inputs.tables import roles
from pipeline.inputs.tables.readers.source import RowSource
from pipeline.inputs.tables.schema import FAULT, Schema
from pipeline.support.errors import InputError
from pipeline.support.text import listed

ON_REQUEST, _COUNTERS = "on request", "they count the rows"


def names_in(given: Any) -> list[str]:
    """One name, several, or None."""
    if given is None:
        return []
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]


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
    """`schema` reads the features. `frame` also holds the target, and as text any column that may tie rows together."""

    schema: Schema
    frame: pd.DataFrame
    target: str | None
    left_out: dict[str, list[str]] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return [f"Columns left out ({reason}): {listed(names, 30)}." for reason, names in self.left_out.items()]

    def features(self, schema: Schema) -> pd.DataFrame:
        names = [feature for name in schema.names for feature in schema.features(name)]
        return self.frame[[*names, FAULT] if FAULT in self.frame else names]

    def unused(self) -> pd.DataFrame:
        """The dates and identifiers, and what was left out on request."""
        reasons = (roles.DATES, roles.IDENTIFIERS, ON_REQUEST)
        return self.frame[[name for reason in reasons for name in self.left_out.get(reason, [])]]


def _unit(source: RowSource, found: roles.Survey, way_out: str) -> str | None:
    """None for categories. A cell that does not fit a column of numbers is an error, unless such cells are flagged."""
    if (stray := found.stray_cell()) is None:
        return found.number_unit()
    if source.flags_bad_cells:
        return found.unit
    first, fault = stray
    error = source.complaint(found.rows[first], found.place, found.cells[first], f"{fault}, or set {way_out}.")
    source.refuse_stray_cell(error, found.has_few_values)
    return None


def _first_schema(
    source: RowSource, wishes: Wishes, named: dict[str, list[str]], left_out: dict[str, list[str]]
) -> Schema:
    """Of all columns that are read. It adds to `left_out` what their names and kinds of cells rule out."""
    schema = Schema([], delimiter=source.delimiter, not_missing=list(wishes.not_missing))
    wanted = {*named["target"], *named["keep"], *named["categorical"]}
    for name, found in zip(source.names, roles.surveys(source), strict=True):
        is_target = name in named["target"]
        reason = ON_REQUEST if name in named["ignore"] else roles.reason_before_reading(name, found)
        if name in named["aside"] and not is_target:
            schema.names.append(name)
            continue
        if reason and name not in wanted:
            left_out[reason].append(name)
            if reason in (ON_REQUEST, roles.DATES) and not found.vector_length:
                schema.names.append(name)
            continue
        schema.names.append(name)
        if is_target:
            is_text = wishes.task == "classification" or (wishes.task == "auto" and roles.are_named_classes(found))
        else:
            is_text = name in named["categorical"] or roles.is_code(name, found, name in named["keep"])
            is_text = is_text or source.holds_codes(found.place, found.is_whole)
        way_out = wishes.prefix + ("task=classification" if is_target else "categorical to this column")
        if found.vector_length and not is_target:
            schema.vectors[name] = found.vector_length
        elif not is_text and (unit := _unit(source, found, way_out)) is not None:
            schema.units[name] = unit
        else:
            schema.not_missing.extend(source.spelled_like_missing(found.place))
    return schema


def read_columns(source: RowSource, wishes: Wishes) -> Columns:
    """Dates, identifiers, free text, counters of the rows, and empty or unnamed columns are no features."""
    named = {
        wish: [source.names[at] for at in source.locate(names_in(getattr(wishes, wish)))]
        for wish in ("target", "ignore", "keep", "categorical", "aside")
    }
    left_out: dict[str, list[str]] = defaultdict(list)
    frame = source.read(schema := _first_schema(source, wishes, named, left_out))
    unfit = {*named["target"], *named["aside"], *(name for names in left_out.values() for name in names)}
    features = [name for name in schema.names if name not in unfit]
    chosen = {*schema.vectors, *named["keep"], *named["categorical"]}
    for name in (name for name in features if name not in chosen):
        if roles.is_identifier(name, frame[name]):
            left_out[roles.IDENTIFIERS].append(name)
        elif roles.counts_rows(frame[name]):
            left_out[_COUNTERS].append(name)
    features = [name for name in features if name not in left_out[roles.IDENTIFIERS]]
    # Columns of even steps with nothing beside them are a design, such as doses.
    if len(features) == len(left_out[_COUNTERS]):
        left_out[_COUNTERS] = []
    features = [name for name in features if name not in left_out[_COUNTERS]]
    units = {name: schema.units[name] for name in features if name in schema.units}
    target, reasons = next(iter(named["target"]), None), {why: names for why, names in left_out.items() if names}
    schema = replace(schema, names=features, units=units, target_unit=schema.units.get(target or "", ""))
    columns = Columns(schema, frame, target, reasons)
    if not features:
        advice = f"{wishes.prefix}keep keeps a column."
        raise InputError(" ".join([f"{source.origin} has no feature columns.", *columns.notes, advice]))
    return columns
