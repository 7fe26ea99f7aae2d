"""The verdict that a run's seeds give each claim."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import pandas as pd

from pipeline.core.types import Provenance
from pipeline.run.results.claim_words import distance_from_published, expectation, sides, statement
from pipeline.run.results.claims import BOUNDS, Claim, NoMatchError, select
from pipeline.run.results.replicates import Replicates
from pipeline.stages.common.method_labels import usual_labels
from pipeline.support.display import Labels, last_place
from pipeline.support.errors import InputError

VERDICTS = {
    "differs": "it holds on 20% of the seeds or fewer, and clearly fails on most, in every case that was tried",
    "inconclusive": "the seeds disagree, the difference is within rounding or its standard error, a sampler has not "
    "converged, or it fails under settings that are not the authors'",
    "not run": "the budget leaves its experiment out, its data are absent, or it has failed",
    "not comparable": "the data, budget or settings are not those that it is about",
    "agrees": "it holds on at least 80% of the seeds, under the settings of the text or those of the authors' code",
}
_BEST_FIRST = ["agrees", "inconclusive", "differs", "not comparable"]
COLUMNS = [
    *("experiment", "claim", "source", "statement", "expected", "ours", "verdict", "reason"),
    *("kind", "seeds", "seeds_agreeing", "quantity", "note", "shown_in", "plain"),
]
# For binary rounding alone: 0.9935 − 0.9925 exceeds 0.001 as floats.
_SLACK = 1e-12
_HOLDS, _FAILS, _TOO_CLOSE, _UNCONVERGED = "holds", "fails", "too close", "unconverged"

Row = dict[str, Any]


def _margins(claim: Claim, first: Row, second: Row | None) -> list[tuple[float, float, float]]:
    """For each check: how far it holds, the margin beyond which it has held, and that beyond which it has failed."""
    value, other = first["value"], second["value"] if second else 0.0
    margins = []
    for name, limit in claim.bounds.items():
        (side, is_strict), weight = BOUNDS[name], limit if claim.ratio else 1.0
        margin = (value - limit * other) * math.copysign(1, other) if claim.ratio else value - other - limit
        errors = [first["error"], weight * second["error"] if second else 0.0]
        error = math.hypot(*(own for own in errors if not math.isnan(own)))
        doubt = max(error, *(last_place(row["metric"], row["value"]) / 2 for row in (first, second) if row))
        margins.append((side * margin, doubt if is_strict else error - _SLACK, doubt))
    if claim.within is not None:
        # A tolerance is itself the allowance for noise.
        found = (value / other if other else math.nan) if claim.ratio else value - other
        margins.append((claim.within - abs(found - (claim.published or 0)), -_SLACK, _SLACK))
    return margins


def _outcome(claim: Claim, pairs: list[tuple[Row, Row | None]]) -> str:
    """Of one seed. An undefined number fails."""
    if not all(row["converged"] for pair in pairs for row in pair if row):
        return _UNCONVERGED
    margins = [margin for pair in pairs for margin in _margins(claim, *pair)]
    if all(margin > enough for margin, enough, _ in margins):
        return _HOLDS
    return _TOO_CLOSE if all(margin >= -doubt for margin, _, doubt in margins) else _FAILS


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
    return f"Of {votes.total()} {unit}s, it {' and '.join(filter(None, [', '.join(parts[:-1]), parts[-1]]))}."


def _row(claim: Claim, labels: Labels, verdict: str, reason: str, **found: Any) -> Row:
    known = {"claim": claim.name, "kind": claim.kind, "source": claim.source, "statement": statement(claim, labels)}
    unknown = {"expected": expectation(claim), "seeds": 0, "seeds_agreeing": 0, "plain": claim.plain}
    return known | unknown | found | {"verdict": verdict, "reason": reason}


@dataclass(frozen=True)
class Judge:
    """`altered` lists the overrides that made this another experiment than the one the claims are about.

    `shown_in` tells which panel or table shows a row of the metrics.
    """

    replicates: Replicates
    budget: str
    provenance: Provenance
    altered: list[str]
    labels: Labels
    shown_in: Callable[[Row], str]

    def _caveat(self, claim: Claim) -> str:
        if self.provenance.is_sample:
            return "ran on the embedded sample"
        if self.altered:
            return f"altered by {' '.join(self.altered)}"
        if claim.needs_all_sets and self.provenance.absent:
            return f"absent: {', '.join(self.labels.of('ood_set', name) for name in self.provenance.absent)}"
        return "" if self.budget in claim.budgets else f"needs budget {' or '.join(claim.budgets)}"

    def _judged(self, claim: Claim, means: list[Row], samples: list[list[Row]]) -> Row:
        frame = self.replicates.means
        others = [None] if claim.versus is None else select(frame, claim.select | claim.versus).index
        places = list(product(select(frame, claim.select).index, others))

        def pairs(rows: list[Row]) -> list[tuple[Row, Row | None]]:
            return [(rows[first], None if second is None else rows[second]) for first, second in places]

        first, second = min(pairs(means), key=lambda pair: min(_margins(claim, *pair)))
        found: Row = sides(claim, first, second, self.labels, len(places)) | {"shown_in": self.shown_in(first)}
        found["expected"] = expectation(claim, first["metric"])
        votes = Counter(_outcome(claim, pairs(sample)) for sample in samples)
        found |= {"seeds": len(samples), "seeds_agreeing": votes[_HOLDS]}
        if caveat := self._caveat(claim):
            return _row(claim, self.labels, "not comparable", caveat, **found)
        verdict = _verdict(votes)
        reason = _reason(votes, "network" if self.replicates.networks else "seed")
        reason = f"{reason} {distance_from_published(claim, first['value'])}".strip()
        if verdict == "differs" and claim.refuted_at not in (None, self.budget):
            verdict = "inconclusive"
            reason += f" But these are not the authors' settings, which budget={claim.refuted_at} has."
        return _row(claim, self.labels, verdict, reason, note="" if verdict == "agrees" else claim.note, **found)

    def _best_case(self, claim: Claim, means: list[Row], samples: list[list[Row]]) -> Row:
        """Its numbers are those of the case that does best. Its reason tells of all."""
        cases: dict[str, Row] = {}
        for name, change in claim.cases.items():
            # An altered experiment may lack a case.
            with suppress(NoMatchError) if self.altered and cases else nullcontext():
                cases[name] = self._judged(replace(claim, select=claim.select | change), means, samples)
        best = min(cases.values(), key=lambda row: (_BEST_FIRST.index(row["verdict"]), -row["seeds_agreeing"]))
        if best["verdict"] == "not comparable":
            return best
        reasons = [f"With {name}: {row['verdict']}. {row['reason']}" for name, row in cases.items()]
        return best | {"reason": " ".join(reasons), "note": max(row["note"] for row in cases.values())}

    def verdicts(self, claims: list[Claim]) -> pd.DataFrame:
        means, rows = self.replicates.means.to_dict("records"), []
        samples = [sample.to_dict("records") for sample in self.replicates.samples()] if claims else []
        for claim in claims:
            try:
                rows.append((self._best_case if claim.cases else self._judged)(claim, means, samples))
            except NoMatchError as error:
                if not self.altered:
                    raise InputError(f"claim {claim.name}: {error}") from error
                rows.append(_row(claim, self.labels, "not run", self._caveat(claim)))
        return pd.DataFrame(rows, columns=COLUMNS)


def not_run(claims: list[Claim], reason: str) -> pd.DataFrame:
    return pd.DataFrame([_row(claim, usual_labels(), "not run", reason) for claim in claims], columns=COLUMNS)
