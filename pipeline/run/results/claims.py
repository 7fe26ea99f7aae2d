"""Claims as data, and the verdicts that the metrics give them."""

import operator
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import InputError
from pipeline.types import Provenance

VERDICTS = ["differs", "inconclusive", "not run", "not comparable", "agrees"]
COLUMNS = ["experiment", "claim", "source", "statement", "expected", "ours", "verdict", "reason"]
_BOUNDS = {"at_least": operator.ge, "at_most": operator.le, "above": operator.gt, "below": operator.lt}


@dataclass(frozen=True)
class Claim:
    """A check that all rows matched by `select` must pass.

    With `versus`, which amends `select`, the check applies to the differences between the two sets
    of rows, or with `ratio` to their ratios. It is a fair test only at `budgets`, and, with
    `needs_all_sets`, if no OOD set was absent.
    """

    name: str
    source: str
    statement: str
    select: dict[str, Any]
    versus: dict[str, Any] | None = None
    ratio: bool = False
    published: float | None = None
    within: float | None = None
    bounds: dict[str, float] = field(default_factory=dict)
    budgets: tuple[str, ...] = ("cpu", "paper")
    needs_all_sets: bool = False

    @property
    def expected(self) -> str:
        parts = [f"{name.replace('_', ' ')} {limit:g}" for name, limit in self.bounds.items()]
        if self.within is not None:
            parts.append(f"{self.published or 0:g} ± {self.within:g}")
        subject = "" if self.versus is None else "ratio " if self.ratio else "difference "
        return subject + " and ".join(parts)

    def holds(self, values: np.ndarray) -> bool:
        checks = [_BOUNDS[name](values, limit) for name, limit in self.bounds.items()]
        if self.within is not None:
            # The slack is for binary rounding alone: 0.9935 − 0.9925 exceeds 0.001 as floats.
            checks.append(np.abs(values - (self.published or 0)) <= self.within + 1e-12)
        return bool(np.all(checks))


def _expand(name: str, entry: dict[str, Any]) -> Iterator[Claim]:
    """`each: COLUMN` with a mapping under `published` stands for one claim for each of its keys."""
    entry = dict(entry)
    bounds = {key: entry.pop(key) for key in _BOUNDS if key in entry}
    column = entry.pop("each", None)
    claim = Claim(name, bounds=bounds, **entry)
    if not bounds and claim.within is None:
        raise InputError(f"claim {name} has no check: give it within, {', '.join(_BOUNDS)}")
    if column is None:
        yield claim
        return
    for key, published in entry["published"].items():
        select = claim.select | {column: key}
        yield replace(
            claim,
            name=f"{name}.{key}",
            statement=f"{claim.statement}: {key}",
            select=select,
            published=published,
        )


def parse_claims(config: dict[str, Any]) -> list[Claim]:
    try:
        return [claim for name, entry in config.items() for claim in _expand(name, entry)]
    except (TypeError, KeyError, AttributeError) as error:
        raise InputError(f"a claim is malformed: {error}") from error


class NoMatchError(InputError):
    """A selector, or one of the values that it lists, matches no metric."""


def select(metrics: pd.DataFrame, selector: dict[str, Any]) -> pd.DataFrame:
    wanted = {column: value if isinstance(value, list) else [value] for column, value in selector.items()}
    if unknown := set(wanted) - set(metrics):
        raise InputError(f"a claim selects by {', '.join(unknown)}, which is no column of the metrics")
    matched = metrics[np.all([metrics[column].isin(values) for column, values in wanted.items()], axis=0)]
    if matched.empty or any(set(values) - set(matched[column]) for column, values in wanted.items()):
        raise NoMatchError(f"the selector {selector} matches no metric")
    return matched


def _row(claim: Claim, verdict: str, reason: str = "", ours: str = "") -> dict[str, str]:
    known = {
        "claim": claim.name,
        "source": claim.source,
        "statement": claim.statement,
        "expected": claim.expected,
    }
    return known | {"ours": ours, "verdict": verdict, "reason": reason}


def _judge(claim: Claim, metrics: pd.DataFrame, budget: str, caveat: str) -> dict[str, str]:
    used = select(metrics, claim.select)
    values = used["value"].to_numpy()
    if claim.versus is not None:
        others = select(metrics, claim.select | claim.versus)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = (np.divide if claim.ratio else np.subtract).outer(values, others["value"].to_numpy())
        used = pd.concat([used, others])
    ours = " to ".join(dict.fromkeys(f"{value:.4g}" for value in (values.min(), values.max())))
    if caveat or budget not in claim.budgets:
        return _row(claim, "not comparable", caveat or f"needs budget {' or '.join(claim.budgets)}", ours)
    if not used["converged"].all():
        return _row(claim, "inconclusive", "a sampler did not converge", ours)
    return _row(claim, "agrees" if claim.holds(values) else "differs", ours=ours)


def judge(
    claims: list[Claim], metrics: pd.DataFrame, budget: str, *, provenance: Provenance, altered: list[str]
) -> pd.DataFrame:
    """`altered` lists the overrides that made this another experiment than the one the claims are about."""
    caveat = (
        "ran on the embedded sample" if provenance.is_sample else f"altered by {' '.join(altered)}" if altered else ""
    )
    rows = []
    for claim in claims:
        try:
            absent = f"absent: {', '.join(provenance.absent)}" if claim.needs_all_sets and provenance.absent else ""
            rows.append(_judge(claim, metrics, budget, caveat or absent))
        except NoMatchError as error:
            if not altered:
                raise InputError(f"claim {claim.name}: {error}") from error
            rows.append(_row(claim, "not run", caveat))
    return pd.DataFrame(rows, columns=COLUMNS)


def not_run(claims: list[Claim], reason: str) -> pd.DataFrame:
    return pd.DataFrame([_row(claim, "not run", reason) for claim in claims], columns=COLUMNS)


def published_values(claims: list[Claim], metrics: pd.DataFrame) -> pd.Series:
    """For each metric, the value that a paper gives for it, if any."""
    published = pd.Series(np.nan, index=metrics.index)
    for claim in claims:
        if claim.published is not None and claim.versus is None:
            with suppress(NoMatchError):
                published[select(metrics, claim.select).index] = claim.published
    return published


def verdict_summary(claims: pd.DataFrame) -> str:
    """Counts for each experiment, and then each claim that differs or is inconclusive."""
    if claims.empty:
        return ""
    counts = pd.crosstab(claims["experiment"], claims["verdict"], margins=True, margins_name="total")
    counts = counts.reindex(index=[*claims["experiment"].unique(), "total"], columns=VERDICTS[::-1], fill_value=0)
    lines = [counts.to_markdown(tablefmt="simple")]
    for row in claims[claims["verdict"].isin(VERDICTS[:2])].itertuples():
        lines.append(f"{row.verdict}: {row.source}: {row.statement} (expected {row.expected}; ours {row.ours})")
    return "\n".join(lines)
