import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hydra import compose, initialize_config_dir

import pipeline as bo
from pipeline.core.types import Metric, Provenance
from pipeline.run.jobs.plan import Request
from pipeline.run.results.claims import HEADLINE_KINDS, parse_claims
from pipeline.run.results.findings import judged_findings
from pipeline.run.results.folder import Record, read_frame
from pipeline.run.results.papers import Paper
from pipeline.run.results.replicates import Replicates
from pipeline.run.results.tally import once_each, verdict_summary
from pipeline.run.results.verdict_page import verdict_page
from pipeline.run.results.verdicts import Judge
from pipeline.stages.common.labels import Labels
from tests.helpers import ROOT, all_runs, mlflow_client

METRICS = [
    Metric("auroc", 0.9, model="a"),
    Metric("auroc", 0.6, model="b"),
    Metric("auroc", 0.90001, model="twin"),
    Metric("auroc", 0.92, model="noisy", error=0.03),
    Metric("auroc", 0.5, model="stuck", converged=False),
    Metric("auroc", float("nan"), model="undefined"),
]


def judged(model, seeds=(METRICS,), budget="cpu", is_sample=False, absent=(), altered=(), **check):
    claims = parse_claims({"c": {"source": "s", "statement": "t", "select": {"model": model}, **check}}, built_in=["c"])
    provenance = Provenance({}, is_sample, list(absent))
    labels = Labels({"model": {"a": "RBF kernel"}})
    judge = Judge(Replicates.of(dict(enumerate(seeds))), budget, provenance, list(altered), labels, lambda row: "")
    return judge.verdicts(claims).iloc[0]


@pytest.mark.parametrize(
    ("model", "arguments", "expected"),
    [
        ("a", {"published": 0.89, "within": 0.01}, "agrees"),
        ("a", {"published": 0.88, "within": 0.01}, "differs"),
        (["a", "b"], {"at_least": 0.7}, "differs"),
        ("a", {"at_least": 0.9}, "agrees"),
        ("a", {"versus": {"model": "b"}, "above": 0}, "agrees"),
        ("a", {"versus": {"model": "b"}, "ratio": True, "at_most": 1.4}, "differs"),
        ("a", {"versus": {"model": "b"}, "ratio": True, "at_most": 1.6}, "agrees"),
        ("twin", {"versus": {"model": "a"}, "above": 0}, "inconclusive"),
        ("twin", {"versus": {"model": "a"}, "below": 0}, "inconclusive"),
        ("twin", {"versus": {"model": "a"}, "at_most": -0.01}, "differs"),
        ("noisy", {"versus": {"model": "a"}, "above": 0}, "inconclusive"),
        ("a", {"versus": {"model": "noisy"}, "ratio": True, "at_least": 1}, "inconclusive"),
        ("noisy", {"at_least": 0.9}, "inconclusive"),
        ("noisy", {"at_least": 0.88}, "agrees"),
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
    assert judged(model, **arguments)["verdict"] == expected


@pytest.mark.parametrize(
    ("holding", "verdict"), [(8, "agrees"), (7, "inconclusive"), (3, "inconclusive"), (2, "differs")]
)
@pytest.mark.parametrize("unit", ["seed", "network"])
def test_a_verdict_takes_four_fifths_of_the_seeds_or_networks(holding, verdict, unit):
    rows = [Metric("auroc", 0.9 if index < holding else 0.1, model="a") for index in range(10)]
    shared = Metric("auroc", 0.5, model="b")
    seeds = [[row, shared] for row in rows]
    if unit == "network":
        seeds = [[shared, *(replace(row, network=index) for index, row in enumerate(rows))]]
    claim = judged("a", seeds, versus={"model": "b"}, above=0)
    assert (claim["verdict"], claim["seeds"], claim["seeds_agreeing"]) == (verdict, 10, holding)
    assert claim["reason"] == f"Of 10 {unit}s, it holds on {holding} and fails on {10 - holding}."


def test_a_verdict_names_its_quantity_and_both_sides_in_the_tables_units():
    seeds = [
        [Metric("test_accuracy", value, model="a"), Metric("test_accuracy", 0.95, model="b")] for value in (0.9, 0.92)
    ]
    claim = judged("a", seeds, versus={"model": "b"}, at_least=0.01, note="Why.")
    assert claim["ours"] == "91.00 ± 1.41% (RBF kernel) against 95.00 ± 0.00% (b): difference −4.00%"
    assert claim[["quantity", "expected", "note"]].tolist() == [
        "test accuracy",
        "difference at least 1% (our threshold)",
        "Why.",
    ]
    assert judged("a", at_least=0.5)["reason"] == "One seed only, on which it holds."


@pytest.mark.parametrize(("second", "verdict"), [("differs", "inconclusive"), ("not run", "agrees")])
def test_a_claim_on_which_a_sweeps_jobs_disagree_is_inconclusive(second, verdict):
    row = judged("a", at_least=0.5).to_dict()
    jobs = pd.DataFrame([row | {"job": "0"}, row | {"job": "1", "verdict": second}]).assign(experiment="e")
    assert once_each(jobs)["verdict"].tolist() == [verdict]


@pytest.mark.parametrize(
    ("verdicts", "is_table", "expected"),
    [
        (["agrees"] * 40, True, "holds"),
        (["agrees", "not comparable"], False, "holds"),
        (["agrees", "not comparable"], True, "holds in part"),
        (["agrees"] * 40 + ["differs"], False, "holds in part"),
        (["agrees", "inconclusive"], False, "holds in part"),
        (["differs", "inconclusive", "not run"], False, "does not hold"),
        (["inconclusive", "not comparable"], False, "not judged"),
    ],
)
def test_a_finding_counts_once_whatever_its_claims_number(verdicts, is_table, expected):
    row = judged("a", at_least=0.5).to_dict() | {"paper": "p", "finding": "f"}
    ours = row | {"kind": "question", "verdict": "differs"}
    claims = pd.DataFrame([ours, *(row | {"verdict": verdict} for verdict in verdicts)])
    paper = Paper("", "", "", findings={"f": {"statement": "s", "source": "t", "needs_all_claims": is_table}})
    (finding,) = judged_findings(claims, {"p": paper})
    assert finding.verdict == expected


def test_each_of_the_papers_claims_has_a_finding_and_each_finding_a_claim():
    claims = []
    with initialize_config_dir(str(ROOT / "conf"), version_base=None):
        for name in compose("config", ["experiment=reproduce"]).experiments:
            request = Request(compose("config", [f"experiment={name}"]), {}, [], [])
            claims += [claim for claim in request.claims() if claim.kind in HEADLINE_KINDS]
    findings = {(paper, name) for paper, fields in request.papers().items() for name in fields["findings"]}
    assert {(claim.paper, claim.finding) for claim in claims} == findings
    assert sum(claim.kind == "published" for claim in claims if claim.paper == "rgpr") == 24


@pytest.mark.parametrize(
    ("model", "check", "message"),
    [
        ("typo", {"above": 0}, "matches no"),
        (["a", "typo"], {"above": 0}, "matches no"),
        ("a", {}, "no check"),
        ("a", {"abvoe": 0}, "the nearest is 'above'"),
        ("a", {"above": 0, "kind": "hunch"}, "unknown kind"),
        ("a", {"above": 0, "kind": "question", "finding": "f"}, "only a paper's own claims"),
        ("a", {"above": 0, "paper": "unwritten"}, "unknown paper"),
    ],
)
def test_claims_that_cannot_fail_are_errors(model, check, message):
    with pytest.raises(bo.InputError, match=message):
        judged(model, **check)


@pytest.mark.draws
def test_repeats_are_the_runs_of_single_seeds_and_add_no_name_to_mlflow(cli, tmp_path):
    assert cli("experiment=fig7", "seed=3", "repeats=2", "hydra.run.dir=both")[0] == 0
    for seed in (3, 1003):
        assert cli("experiment=fig7", f"seed={seed}", "repeats=1", f"hydra.run.dir={seed}")[0] == 0
    values = pd.concat([read_frame(Path(name, "metrics.csv"))["value"] for name in ("3", "1003")], axis=1)
    means = read_frame(Path("both/metrics.csv"))
    assert means["spread"].max() > 0.01
    assert means["value"].tolist() == pytest.approx(values.mean(axis=1).tolist())
    assert means["spread"].tolist() == pytest.approx(values.std(axis=1).tolist())
    assert pd.read_csv("both/seeds.csv")["seed"].unique().tolist() == [3, 1003]
    assert "Mean ± sd over 2 seeds" in Record.read(Path("both")).tables["detection"]["caption"]
    assert Path("both/figures/fig7.png").read_bytes() == Path("3/figures/fig7.png").read_bytes()
    assert set(pd.read_csv("both/claims.csv")["seeds"]) == {2}
    names = [
        {name for name in run.data.metrics if "claims" not in name}
        for run in all_runs(mlflow_client(tmp_path / "outputs"))
    ]
    assert names[0] == names[1] == names[2]


@pytest.mark.parametrize(("failing", "verdict"), [(6, "differs"), (5, "inconclusive")])
def test_seeds_that_are_too_close_to_call_do_not_make_a_claim_differ(failing, verdict):
    seeds = [[Metric("auroc", 0.1 if index < failing else 0.5, model="a")] for index in range(10)]
    assert judged("a", seeds, above=0.5)["verdict"] == verdict


@pytest.mark.parametrize(("limit", "verdict"), [(0.8, "agrees"), (0.95, "differs")])
def test_a_claim_agrees_if_one_of_its_cases_does_and_says_which(limit, verdict):
    claim = judged("a", cases={"the text": {"model": "b"}, "the code": {}}, at_least=limit, note="Why.")
    assert (claim["verdict"], claim["note"]) == (verdict, "Why.")
    assert re.findall(r"With the (\w+): (\w+)", claim["reason"]) == [("text", "differs"), ("code", verdict)]


@pytest.mark.parametrize(
    "departure",
    [
        {"refuted_at": "paper"},
        {"departure": "the network is smaller"},
        {"needs_all_sets": True, "absent": ["lsun"]},
        {"needs_networks": 5},
    ],
)
def test_under_a_departure_a_claim_neither_agrees_nor_differs_and_points(departure):
    rows = [judged(model, at_least=0.9, **departure) for model in ("a", "b", "noisy")]
    assert [row["points"] for row in rows] == ["for", "against", "neither"]
    assert {row["verdict"] for row in rows} == {"not comparable"}
    assert "It points against the claim." in rows[1]["reason"]


def test_under_the_authors_conditions_a_claim_can_agree_and_differ():
    verdicts = [judged(model, budget="paper", at_least=0.8, refuted_at="paper")["verdict"] for model in "ab"]
    assert verdicts == ["agrees", "differs"]


def test_a_published_mean_over_other_sets_gets_no_number_of_ours():
    claim = judged("a", published=0.9, within=0.05, needs_all_sets=True, absent=["lsun"])
    assert (claim["verdict"], claim["points"], pd.isna(claim["ours"])) == ("not comparable", "", True)


def test_a_claim_that_fails_in_one_case_is_listed_without_a_note():
    claim = judged("a", cases={"the text": {"model": "b"}, "the code": {}}, at_least=0.8)
    assert (claim["verdict"], claim["fails_with"]) == ("agrees", "the text")
    claims = pd.DataFrame([claim]).assign(experiment="e")
    assert "agrees, but not with the text" in verdict_summary(claims, {})
    assert "Agrees, but not with the text" in verdict_page(claims, [], {}, "")


@pytest.mark.parametrize(("error", "verdict"), [(0.1, "inconclusive"), (0.01, "differs")])
def test_a_published_number_is_not_refuted_within_the_error_over_networks(error, verdict):
    networks = [[Metric("auroc", 0.5, model="a", network=index, error=error) for index in range(2)]]
    assert judged("a", networks, published=0.6, within=0.05)["verdict"] == verdict


def test_a_claim_says_if_results_were_in_view():
    assert judged("a", at_least=0.5, hindsight=True)["expected"].endswith("(our threshold, set with results in view)")


def test_a_printed_spread_measures_the_distance():
    claim = judged("a", published=0.88, published_spread=0.01, within=0.05)
    assert claim["reason"].endswith("Our mean lies 2.0 times the published ± from it.")


def test_a_variant_is_the_run_on_its_data(run):
    words = ["experiment=density_link", "repeats=1"]
    both = run(*words).metrics.query("metric == 'rank_correlation'")
    alone = run(*words, "dataset.train_size=40", "dataset.offset=2.83").metrics.query("metric == 'rank_correlation'")
    released = both["setting"] == "released data"
    assert both[released]["value"].tolist() == alone["value"].tolist() != both[~released]["value"].tolist()


def test_skipping_other_experiments_alters_no_claim(run):
    assert set(run("experiment=rgpr_kernel", "budget.skip=[fig1]").claims["verdict"]) == {"agrees"}
    assert set(run("experiment=rgpr_kernel", "budget.repeats=1").claims["verdict"]) == {"not comparable"}
