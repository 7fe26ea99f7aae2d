"""What a claim asks for and what was found, in the words and units of the tables."""

from typing import Any

from pipeline.run.results.claims import Claim
from pipeline.support.display import Labels, is_percentage, number, with_spread

_COLUMNS = ["metric", "ood_set", "model", "inference", "setting"]


def statement(claim: Claim, labels: Labels) -> str:
    return f"{claim.statement}: {labels.of(*claim.instance)}" if claim.instance else claim.statement


def _limit(metric: str, value: float) -> str:
    return (f"{100 * value:g}%" if is_percentage(metric) else f"{value:g}").replace("-", "−")


def expectation(claim: Claim, metric: str | None = None) -> str:
    """No paper gives a tolerance or a threshold, so all but a plain direction is ours."""
    unit = "" if claim.ratio else str(metric or claim.select.get("metric"))
    parts = [f"{name.replace('_', ' ')} {_limit(unit, limit)}" for name, limit in claim.bounds.items()]
    if claim.within is not None:
        parts.append(f"{_limit(unit, claim.published or 0)} ± {_limit(unit, claim.within)}")
    subject = "" if claim.versus is None else "ratio " if claim.ratio else "difference "
    is_direction = claim.within is None and not any(claim.bounds.values())
    whose = "" if is_direction else " (our threshold)" if claim.within is None else " (our tolerance)"
    return subject + " and ".join(parts) + whose


def sides(
    claim: Claim, first: dict[str, Any], second: dict[str, Any] | None, labels: Labels, cases: int
) -> dict[str, str]:
    """The `quantity`, which has all that both sides share, and `ours`. Of several cases, they are the hardest."""
    metric = first["metric"]
    shared = [column for column in _COLUMNS if second is None or first[column] == second[column]]

    def named(row: dict[str, Any], columns: list[str]) -> str:
        return ", ".join(labels.in_row(column, row) for column in columns if row[column])

    def amount(row: dict[str, Any]) -> str:
        own = named(row, [column for column in _COLUMNS if column not in shared])
        text = with_spread(row["metric"], row["value"], row["spread"]) + "%" * is_percentage(row["metric"])
        return f"{text} ({own})" if own else text

    ours = amount(first)
    if second is not None:
        ratio = first["value"] / second["value"] if second["value"] else float("inf")
        difference = number(metric, first["value"] - second["value"], first["value"]) + "%" * is_percentage(metric)
        ours += f" against {amount(second)}: " + (f"ratio {ratio:.3g}" if claim.ratio else f"difference {difference}")
    return {"quantity": named(first, shared) + (f"; the hardest of {cases} cases" if cases > 1 else ""), "ours": ours}


def distance_from_published(claim: Claim, value: float) -> str:
    if claim.published is None or not claim.published_spread:
        return ""
    return f"Our mean lies {abs(value - claim.published) / claim.published_spread:.1f} times the published ± from it."
