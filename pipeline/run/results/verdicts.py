"""The verdict that a run's seeds give each claim."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from pipeline.core.types import Provenance
from pipeline.run.results.claim_words import Row, distance_from_published, expectation, sides, statement
from pipeline.run.results.claims import BOUNDS, Claim, NoMatchError, select
from pipeline.run.results.replicates import Replicates
from pipeline.stages.common.labels import Labels
from pipeline.stages.common.method_labels import usual_labels
from pipeline.support.display import last_place
from pipeline.support.errors import InputError

VERDICTS = {
    "differs": "it holds on 20% of the seeds or fewer, and clearly fails on most, in every case that was tried",
    "inconclusive": "the seeds disagree, the difference is within rounding or its standard error, or a sampler has not "
    "converged",
    "not run": "the budget leaves its experiment out, its data are absent, or it has failed",
    "not comparable": "the data, budget or settings are not those that it is about. Under a departure of ours, such "
    "as a smaller network, it still says which way it points",
    "agrees": "it holds on at least 80% of the seeds, under the settings of the text or those of the authors' code",
}
JUDGED = ["agrees", "differs", "inconclusive"]
# Which way a claim points under a departure, for the verdict that it would have had. The best comes first.
_POINTS = {"agrees": "for", "inconclusive": "neither", "differs": "against"}
_POINTING = {"for": "points towards the claim", "neither": "points neither way", "against": "points against the claim"}
COLUMNS = [
    *("experiment", "claim", "source", "statement", "expected", "ours", "verdict", "reason"),
    *("kind", "seeds", "seeds_agreeing", "quantity", "note", "shown_in", "plain", "paper"),
    *("finding", "points", "fails_with", "figure"),
]
# For binary rounding alone: 0.9935 − 0.9925 exceeds 0.001 as floats.
_SLACK = 1e-12
_HOLDS, _FAILS, _TOO_CLOSE, _UNCONVERGED = "holds", "fails", "too close", "unconverged"

# The row that a claim selects, and the one that it is compared with, if any.
Pair = tuple[Row, Row | None]


class _Margin(NamedTuple):
    """By what `amount` a check holds. It has held if that exceeds `enough`, and failed if it is below −`doubt`."""

    amount: float
    enough: float
    doubt: float


def _margins(claim: Claim, pair: Pair, labels: Labels) -> list[_Margin]:
    """One for each of the claim's checks."""
    first, second = pair
    value = first["value"]
    other = second["value"] if second else 0.0
    rounding = max(last_place(labels.quantity(row["metric"]), row["value"]) / 2 for row in pair if row)
    margins = []
    for name, limit in claim.bounds.items():
        side, is_strict = BOUNDS[name]
        other_error = second["error"] if second else 0.0
        if claim.ratio:
            excess = (value - limit * other) * math.copysign(1, other)
            other_error *= limit
        else:
            excess = value - other - limit
        error = math.hypot(*(part for part in (first["error"], other_error) if not math.isnan(part)))
        doubt = max(error, rounding)
        margins.append(_Margin(side * excess, doubt if is_strict else error - _SLACK, doubt))
    if claim.within is not None:
        measured = value - other
        if claim.ratio:
            measured = value / other if other else math.nan
        # A tolerance is itself the allowance for noise, except that between one trained network and the next.
        is_of_network = second is None and pd.notna(first.get("network")) and not math.isnan(first["error"])
        doubt = first["error"] if is_of_network else _SLACK
        margins.append(_Margin(claim.within - abs(measured - (claim.published or 0)), -_SLACK, doubt))
    return margins


def _outcome(claim: Claim, pairs: list[Pair], labels: Labels) -> str:
    """Of one seed. An undefined number fails."""
    if not all(row["converged"] for pair in pairs for row in pair if row):
        return _UNCONVERGED
    margins = [margin for pair in pairs for margin in _margins(claim, pair, labels)]
    if all(margin.amount > margin.enough for margin in margins):
        return _HOLDS
    return _TOO_CLOSE if all(margin.amount >= -margin.doubt for margin in margins) else _FAILS


def _verdict(votes: Counter[str]) -> str:
    """A seed that is too close to call does not hold, but only clear failures make a claim differ."""
    if 5 * votes[_HOLDS] >= 4 * votes.total():
        return "agrees"
    return "differs" if 5 * votes[_HOLDS] <= votes.total() < 2 * votes[_FAILS] else "inconclusive"


def _reason(votes: Counter[str], unit: str) -> str:
    words = {
        _HOLDS: "holds",
        _FAILS: "fails",
        _TOO_CLOSE: "lies within rounding or its standard error",
        _UNCONVERGED: "rests on a fit that did not converge",
    }
    if votes.total() == 1:
        return f"One {unit} only, on which it {words[next(iter(votes))]}."
    parts = [f"{text} on {votes[outcome]}" for outcome, text in words.items() if votes[outcome]]
    outcomes = parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
    return f"Of {votes.total()} {unit}s, it {outcomes}."


def _row(claim: Claim, labels: Labels, verdict: str, reason: str, **measured: Any) -> Row:
    """A row of claims.csv."""
    return {
        "claim": claim.name,
        "kind": claim.kind,
        "paper": claim.paper,
        "source": claim.source,
        "statement": statement(claim, labels),
        "plain": claim.plain,
        "finding": claim.finding,
        **dict.fromkeys(("points", "fails_with", "figure", "note"), ""),
        "expected": expectation(claim, labels.quantity(str(claim.select.get("metric")))),
        "seeds": 0,
        "seeds_agreeing": 0,
        "verdict": verdict,
        "reason": reason,
        **measured,
    }


def _direction(row: Row) -> str:
    """Which way a claim's row points, judged or not. Empty if it says nothing."""
    return row["points"] or _POINTS.get(row["verdict"], "")


@dataclass(frozen=True)
class Judge:
    """`altered` lists the overrides that change what is computed.

    `shown_in` tells which panel or table shows a row of the metrics, and `figure_of` which figure comes nearest.
    """

    replicates: Replicates
    budget: str
    provenance: Provenance
    altered: list[str]
    labels: Labels
    shown_in: Callable[[Row], str]
    figure_of: Callable[[Row], str] = lambda row: ""

    def _caveat(self, claim: Claim) -> str:
        if self.provenance.is_sample:
            return "ran on the embedded sample"
        altering = [word for word in self.altered if claim.is_altered_by(word)]
        if altering:
            return f"altered by {' '.join(altering)}"
        if claim.budgets is not None and self.budget not in claim.budgets:
            return f"needs budget {' or '.join(claim.budgets)}"
        return ""

    def _lacks_sets(self, claim: Claim) -> bool:
        return claim.needs_all_sets and bool(self.provenance.absent)

    def _departure(self, claim: Claim) -> str:
        """A sentence on all that could alter the result, if there is anything."""
        changes = [claim.departure] if claim.departure else []
        if claim.refuted_at not in (None, self.budget):
            changes.append(f"these are not the authors' settings, which budget={claim.refuted_at} has")
        if self._lacks_sets(claim):
            absent = ", ".join(self.labels.of("ood_set", name) for name in self.provenance.absent)
            changes.append(f"OOD sets are absent ({absent})")
        if self.replicates.networks < claim.needs_networks:
            changes.append(f"it takes {claim.needs_networks} networks, and this run has {self.replicates.networks}")
        return f"A departure of ours: {'; '.join(changes)}." if changes else ""

    def _judged(self, claim: Claim, means: list[Row], samples: list[list[Row]]) -> Row:
        frame = self.replicates.means
        others = [None] if claim.versus is None else select(frame, claim.select | claim.versus).index
        places = list(product(select(frame, claim.select).index, others))

        def pairs(rows: list[Row]) -> list[Pair]:
            return [(rows[first], None if second is None else rows[second]) for first, second in places]

        first, second = min(pairs(means), key=lambda pair: min(_margins(claim, pair, self.labels)))
        votes = Counter(_outcome(claim, pairs(sample), self.labels) for sample in samples)
        measured: Row = {
            **sides(claim, first, second, self.labels, len(places)),
            "shown_in": self.shown_in(first),
            "figure": self.figure_of(first),
            "expected": expectation(claim, self.labels.quantity(first["metric"])),
            "seeds": len(samples),
            "seeds_agreeing": votes[_HOLDS],
        }
        caveat = self._caveat(claim)
        departure = self._departure(claim)
        if self._lacks_sets(claim) and claim.published is not None:
            reason = caveat or f"{departure} No mean of ours is over the same sets."
            return _row(claim, self.labels, "not comparable", reason, expected=measured["expected"])
        if caveat:
            return _row(claim, self.labels, "not comparable", caveat, **measured)
        verdict = _verdict(votes)
        reason = _reason(votes, "network" if self.replicates.networks else "seed")
        reason = f"{reason} {distance_from_published(claim, first['value'])}".strip()
        measured["note"] = "" if verdict == "agrees" else claim.note
        if departure:
            reason = f"{departure} It {_POINTING[_POINTS[verdict]]}. {reason}"
            return _row(claim, self.labels, "not comparable", reason, points=_POINTS[verdict], **measured)
        return _row(claim, self.labels, verdict, reason, **measured)

    def _best_case(self, claim: Claim, means: list[Row], samples: list[list[Row]]) -> Row:
        """Its numbers are those of the case that does best. Its reason tells of all."""
        cases: dict[str, Row] = {}
        for name, change in claim.cases.items():
            try:
                cases[name] = self._judged(replace(claim, select=claim.select | change), means, samples)
            except NoMatchError:
                # An altered experiment may lack a later case.
                if not (self.altered and cases):
                    raise
        first = next(iter(cases.values()))
        if not _direction(first):
            return first
        order = list(_POINTING)
        best = min(cases.values(), key=lambda row: (order.index(_direction(row)), -row["seeds_agreeing"]))
        departure = self._departure(claim)
        reasons = [departure] if departure else []
        for name, row in cases.items():
            reason = row["reason"].removeprefix(departure).strip()
            reasons.append(f"With {name}: {reason}" if departure else f"With {name}: {row['verdict']}. {reason}")
        failing = [name for name, row in cases.items() if _direction(row) != "for"]
        return best | {
            "reason": " ".join(reasons),
            "note": max(row["note"] for row in cases.values()),
            "fails_with": "; ".join(failing) if _direction(best) == "for" else "",
        }

    def verdicts(self, claims: list[Claim]) -> pd.DataFrame:
        means = self.replicates.means.to_dict("records")
        samples = [sample.to_dict("records") for sample in self.replicates.samples()] if claims else []
        rows = []
        for claim in claims:
            judge = self._best_case if claim.cases else self._judged
            try:
                rows.append(judge(claim, means, samples))
            except NoMatchError as error:
                if not self.altered and self.replicates.networks >= claim.needs_networks:
                    raise InputError(f"claim {claim.name}: {error}") from error
                reason = self._caveat(claim) or self._departure(claim) or str(error)
                rows.append(_row(claim, self.labels, "not run", reason))
        return pd.DataFrame(rows, columns=COLUMNS)


def not_run(claims: list[Claim], reason: str) -> pd.DataFrame:
    return pd.DataFrame([_row(claim, usual_labels(), "not run", reason) for claim in claims], columns=COLUMNS)
