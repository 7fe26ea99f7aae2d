"""What a claim asks for and what was found, in the words and units of the tables."""

from typing import Any

from pipeline.core.types import Quantity
from pipeline.run.results.claims import Claim
from pipeline.stages.common.labels import Labels
from pipeline.support.display import number, with_spread, with_true_minus

_COLUMNS = ["metric", "ood_set", "model", "inference", "setting"]

# A row of the metrics.
Row = dict[str, Any]


def statement(claim: Claim, labels: Labels) -> str:
    return f"{claim.statement}: {labels.of(*claim.instance)}" if claim.instance else claim.statement


def expectation(claim: Claim, quantity: Quantity) -> str:
    """No paper gives a tolerance or a threshold, so all but a plain direction is ours."""
    is_percentage = quantity.is_percentage and not claim.ratio

    def shown(limit: float) -> str:
        return with_true_minus(f"{100 * limit:g}%" if is_percentage else f"{limit:g}")

    checks = [f"{name.replace('_', ' ')} {shown(limit)}" for name, limit in claim.bounds.items()]
    if claim.within is not None:
        checks.append(f"{shown(claim.published or 0)} ± {shown(claim.within)}")
    text = " and ".join(checks)
    if claim.versus is not None:
        text = f"ratio {text}" if claim.ratio else f"difference {text}"
    remarks = []
    if claim.within is not None:
        remarks.append("our tolerance")
    elif any(claim.bounds.values()):
        remarks.append("our threshold")
    if claim.hindsight:
        remarks.append("set with results in view" if remarks else "measure chosen with results in view")
    return f"{text} ({', '.join(remarks)})" if remarks else text


def _named(row: Row, columns: list[str], labels: Labels) -> str:
    return ", ".join(labels.in_row(column, row) for column in columns if row[column])


def _sign_of_unit(quantity: Quantity) -> str:
    return "%" if quantity.is_percentage else ""


def _amount(row: Row, columns: list[str], labels: Labels) -> str:
    """The row's number, and its labels in these columns."""
    quantity = labels.quantity(row["metric"])
    text = with_spread(quantity, row["value"], row["spread"]) + _sign_of_unit(quantity)
    name = _named(row, columns, labels)
    return f"{text} ({name})" if name else text


def _comparison(claim: Claim, first: Row, second: Row, labels: Labels) -> str:
    if claim.ratio:
        ratio = first["value"] / second["value"] if second["value"] else float("inf")
        return f"ratio {ratio:.3g}"
    quantity = labels.quantity(first["metric"])
    difference = number(quantity, first["value"] - second["value"], beside=first["value"])
    return f"difference {difference}{_sign_of_unit(quantity)}"


def sides(claim: Claim, first: Row, second: Row | None, labels: Labels, cases: int) -> dict[str, str]:
    """The `quantity`, which has all that both sides share, and `ours`. Of several cases, they are the hardest."""
    shared = [column for column in _COLUMNS if second is None or first[column] == second[column]]
    differing = [column for column in _COLUMNS if column not in shared]
    quantity = _named(first, shared, labels)
    if cases > 1:
        quantity += f"; the hardest of {cases} cases"
    ours = _amount(first, differing, labels)
    if second is not None:
        ours += f" against {_amount(second, differing, labels)}: {_comparison(claim, first, second, labels)}"
    return {"quantity": quantity, "ours": ours}


def distance_from_published(claim: Claim, value: float) -> str:
    if claim.published is None or not claim.published_spread:
        return ""
    return f"Our mean lies {abs(value - claim.published) / claim.published_spread:.1f} times the published ± from it."
