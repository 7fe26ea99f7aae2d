"""Claims as data."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from pipeline.run.results.folder import METRIC_COLUMNS
from pipeline.support.errors import InputError, require_choice

KINDS = {
    "published": "published number",
    "statement": "paper's statement",
    "sanity": "sanity check",
    "question": "our own question",
}
HEADLINE_KINDS = ["published", "statement"]
# The side of the limit on which each holds, and whether it rules out the limit itself.
BOUNDS = {"at_least": (1, False), "at_most": (-1, False), "above": (1, True), "below": (-1, True)}


@dataclass(frozen=True)
class Claim:
    """A check that all rows matched by `select` must pass.

    With `versus`, which amends `select`, the check applies to the differences between the two sets of rows, or with
    `ratio` to their ratios. Each of its `cases`, such as the settings of a paper's text and those of its code, amends
    `select` too, and the claim agrees if one of them does.

    It is judged only at `budgets`, and while no override changes one of its `settings`, which are config keys. For
    either, None stands for all. Under a departure from the authors' conditions it neither agrees nor differs, and
    only points one way. A departure is: any words under `departure`; a budget other than `refuted_at`; an absent OOD
    set, with `needs_all_sets`; or fewer trained networks than `needs_networks`.

    The `note` says plainly what we found instead, and why, where it or one of its cases does not agree. `hindsight`
    marks a threshold or a measure that was set with results in view.

    `paper` is the name of one of the config's `papers`, `source` the place in it, and `finding` the name of one of its
    findings. A claim without one is a finding of its own if it has `plain` words.
    """

    name: str
    source: str
    statement: str
    select: dict[str, Any]
    kind: str
    versus: dict[str, Any] | None = None
    ratio: bool = False
    published: float | None = None
    published_spread: float | None = None
    within: float | None = None
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    refuted_at: str | None = None
    bounds: dict[str, float] = field(default_factory=dict)
    budgets: Sequence[str] | None = None
    settings: Sequence[str] | None = ()
    needs_all_sets: bool = False
    needs_networks: int = 0
    departure: str = ""
    hindsight: bool = False
    finding: str = ""
    note: str = ""
    plain: str = ""
    paper: str = ""
    # The column and the value for which it stands, if it is one of several that `each` made.
    instance: tuple[str, str] | None = None

    def is_altered_by(self, override: str) -> bool:
        """Whether a setting that it names is the override's key, or lies above or under that."""
        if self.settings is None:
            return True
        key = re.split("[=@]", override.lstrip("+~"))[0]
        return any(f"{key}.".startswith(f"{name}.") or name.startswith(f"{key}.") for name in self.settings)


_KEYS = [*(entry.name for entry in fields(Claim) if entry.name not in ("name", "bounds", "instance")), *BOUNDS, "each"]
_NEEDED_KEYS = ("source", "statement", "select")
# A built-in claim is about its experiment as that is configured.
_AS_CONFIGURED = {"budgets": ("cpu", "overnight", "paper"), "settings": None}


def _require_known(keys: Iterable[str], known: Sequence[str], where: str) -> None:
    for key in keys:
        if key not in known:
            [nearest] = get_close_matches(str(key), known, 1, 0)
            raise InputError(f"{where} has the unknown key {key!r}; the nearest is {nearest!r}")


def _check(entry: Any, where: str) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{where} must be a mapping, with {', '.join(_NEEDED_KEYS)} and a check")
    _require_known(entry, _KEYS, where)
    for key in _NEEDED_KEYS:
        if key not in entry:
            raise InputError(f"{where} needs the key {key}")
    for key in ("budgets", "settings"):
        if isinstance(entry.get(key), str):
            raise InputError(f"{where} needs a list under {key}, as in [{entry[key]}]")
    for selector in (entry["select"], entry.get("versus") or {}, *(entry.get("cases") or {}).values()):
        _require_known(selector, METRIC_COLUMNS, f"a selector of {where}")


def _expand(name: str, entry: dict[str, Any]) -> Iterator[Claim]:
    """`each: COLUMN` makes a claim for each key of a mapping under `published`, or else for each selected value."""
    usual_kind = "published" if "published" in entry else "statement"
    entry = {"kind": usual_kind} | entry
    bounds = {key: entry.pop(key) for key in BOUNDS if key in entry}
    column = entry.pop("each", None)
    claim = Claim(name, bounds=bounds, **entry)
    require_choice(f"kind of claim {name}", claim.kind, KINDS)
    if not bounds and claim.within is None:
        raise InputError(f"claim {name} has no check: give it within, {', '.join(BOUNDS)}")
    if column is None:
        yield claim
        return
    if column in claim.select:
        published_by_value = dict.fromkeys(claim.select[column], claim.published)
    else:
        published_by_value = entry["published"]
    for value, published in published_by_value.items():
        selector = claim.select | {column: value}
        yield replace(claim, name=f"{name}.{value}", select=selector, published=published, instance=(column, value))


def parse_claims(
    config: dict[str, Any],
    paper: str = "",
    papers: Mapping[str, Any] | None = None,
    built_in: Collection[str] = (),
    files: Mapping[str, str] | None = None,
) -> list[Claim]:
    """A claim that names none of the `papers` itself is of the experiment's `paper`, if there is one.

    `built_in` are the names of those that come with the package, and `files` tells where others were written.
    """
    claims: list[Claim] = []
    for name, entry in config.items():
        where = f"claim {name} in {files[name]}" if files and name in files else f"claim {name}"
        try:
            _check(entry, where)
            claims += _expand(name, {"paper": paper} | (_AS_CONFIGURED if name in built_in else {}) | entry)
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{where} is malformed: {error}") from error
    for claim in claims:
        if claim.finding and claim.kind not in HEADLINE_KINDS:
            raise InputError(f"claim {claim.name} names a finding, which only a paper's own claims have")
        if claim.paper:
            require_choice("paper", claim.paper, papers or {})
        if papers and claim.paper and claim.finding:
            require_choice("finding", claim.finding, papers[claim.paper]["findings"])
    return claims


class NoMatchError(InputError):
    """A selector, or one of the values that it lists, matches no metric."""


def select(metrics: pd.DataFrame, selector: dict[str, Any]) -> pd.DataFrame:
    wanted = {column: value if isinstance(value, list) else [value] for column, value in selector.items()}
    unknown = set(wanted) - set(metrics)
    if unknown:
        raise InputError(f"a claim selects by {', '.join(unknown)}, which is no column of the metrics")
    matched = metrics[np.all([metrics[column].isin(values) for column, values in wanted.items()], axis=0)]
    if matched.empty or any(set(values) - set(matched[column]) for column, values in wanted.items()):
        raise NoMatchError(f"the selector {selector} matches no metric")
    return matched


def published_values(claims: list[Claim], metrics: pd.DataFrame, lacks_sets: bool = False) -> pd.DataFrame:
    """For each metric, the value that a paper gives for it and the ± that it prints, if any.

    If the run `lacks_sets`, a published mean over them stands beside nothing.
    """
    published = pd.DataFrame(np.nan, metrics.index, ["published", "published_spread"])
    for claim in claims:
        if claim.published is None or claim.versus is not None or (claim.needs_all_sets and lacks_sets):
            continue
        for change in claim.cases.values() or [{}]:
            with suppress(NoMatchError):
                rows = select(metrics, claim.select | change).index
                published.loc[rows] = claim.published, claim.published_spread or np.nan
    return published
