import pytest

import pipeline as bo
from pipeline.run.results.claims import judge, parse_claims
from pipeline.run.results.folder import metrics_frame
from pipeline.types import Metric, Provenance

METRICS = metrics_frame(
    [
        Metric("auroc", 0.9, model="a"),
        Metric("auroc", 0.6, model="b"),
        Metric("auroc", 0.5, model="stuck", converged=False),
        Metric("auroc", float("nan"), model="undefined"),
    ]
)


def verdict(model, budget="cpu", is_sample=False, absent=(), altered=(), **check):
    claims = parse_claims({"c": {"source": "s", "statement": "t", "select": {"model": model}, **check}})
    return judge(claims, METRICS, budget, provenance=Provenance({}, is_sample, list(absent)), altered=list(altered))[
        "verdict"
    ].item()


@pytest.mark.parametrize(
    ("model", "arguments", "expected"),
    [
        ("a", {"published": 0.89, "within": 0.01}, "agrees"),
        ("a", {"published": 0.88, "within": 0.01}, "differs"),
        (["a", "b"], {"at_least": 0.7}, "differs"),
        ("a", {"versus": {"model": "b"}, "above": 0}, "agrees"),
        ("a", {"versus": {"model": "b"}, "ratio": True, "at_most": 1.4}, "differs"),
        ("undefined", {"at_most": 1}, "differs"),
        ("a", {"versus": {"model": "stuck"}, "above": 0}, "inconclusive"),
        ("a", {"above": 0, "is_sample": True}, "not comparable"),
        ("a", {"above": 0, "budget": "smoke"}, "not comparable"),
        ("a", {"above": 0, "altered": ["model.depth=9"]}, "not comparable"),
        ("a", {"above": 0, "absent": ["lsun"]}, "agrees"),
        ("a", {"above": 0, "absent": ["lsun"], "needs_all_sets": True}, "not comparable"),
        ("gone", {"above": 0, "altered": ["~models.gone"]}, "not run"),
    ],
)
def test_verdicts(model, arguments, expected):
    assert verdict(model, **arguments) == expected


@pytest.mark.parametrize(
    ("model", "check", "message"),
    [
        ("typo", {"above": 0}, "matches no"),
        (["a", "typo"], {"above": 0}, "matches no"),
        ("a", {}, "no check"),
        ("a", {"abvoe": 0}, "malformed"),
    ],
)
def test_claims_that_cannot_fail_are_errors(model, check, message):
    with pytest.raises(bo.InputError, match=message):
        verdict(model, **check)
