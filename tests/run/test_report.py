import json
import re
import shutil

import pandas as pd
import pytest
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.results import version1
from pipeline.run.results.claims import parse_claims
from pipeline.run.results.report import write_report
from tests.helpers import ROOT, all_runs, mlflow_client, write_config

SPLINES = """# @package _global_
defaults: [{override /stage: spline_kernel}, _self_]
title: How splines grow
paper: splines
papers:
  splines:
    heading: A note on splines
    called: The note
    thesis: claims that variances grow.
    citation: The note is *Splines & <more>*.
"""
# Its source begins as those of a built-in paper do.
CLAIM = """grows:
  source: RGPR revisited, Eq. 1
  statement: The variance grows faster than the square
  plain: Splines grow fast
  select: {metric: growth_exponent}
  above: 2
"""


def between(page, start, end):
    return page.partition(start)[2].partition(end)[0]


def test_the_report_opens_with_findings_needs_no_network_and_is_rebuilt_from_the_folders(cli, tmp_path):
    assert cli("reproduce", "experiments=[table1,density_link]", "repeats=1", "jobs=1")[0] == 0
    (path,) = tmp_path.glob("outputs/runs/*/report.html")
    page = path.read_text()
    order = [
        "unlike its training data?",
        "is unsuited to detecting",
        "can be worse at detecting",
        "like a density estimate",
        "Contents",
        "The findings</h2>",
        "never negative",
        "The papers' claims</h3>",
        "Our own questions and checks</h3>",
        "is weaker by",
        "Started",
    ]
    assert sorted(order, key=page.index) == order
    assert page.count("<dt>PAC-Bayes bound") == 1
    assert re.search(r'never negative.*?href="([^"]*)', page, re.DOTALL)[1] == "#density_link-figures-density_link"
    links = set(re.findall(r'(?:src|href)="(?!data:)([^"]*)', page))
    assert {"#density_link-figures-density_link-panel-a", "#table1-tables-table1", "table1/tables/table1.tex"} < links
    for link in links:
        assert f'id="{link[1:]}"' in page if link.startswith("#") else (path.parent / link).is_file()
    for text in ("data:image/png", "bayes-ood experiment=table1", "(8.849 ± 0.119)", "SHA-256", "Henning", "Kristiadi"):
        assert text in page
    assert ("−27.595 ± 1.171" in page, "2-layer ReLU" in page, "relu_2" in page) == (True, True, False)
    verdicts = (path.parent / "verdicts.md").read_text()
    assert (path.parent / re.search(r"\*\*Differs.\*\* The claim was “The weights.*\]\((.*)\)", verdicts)[1]).is_file()
    findings = pd.read_csv(path.parent / "findings.csv", index_col="finding")["verdict"]
    assert findings[["density", "trade_off"]].tolist() == ["holds in part", "holds"]
    client = mlflow_client(tmp_path / "outputs")
    (parent,) = (run for run in all_runs(client) if run.info.run_name == "reproduce")
    assert "report.html" in [file.path for file in client.list_artifacts(parent.info.run_id)]

    path.unlink()
    assert cli("report")[0] == 0
    assert path.read_text() == page
    shutil.rmtree(path.parent / "table1")
    assert cli("report", path.parent)[0] == 0
    assert "its folder is gone" in path.read_text()


def test_without_runs_there_is_advice(cli):
    for command in ("report", "dashboard"):
        code, printed = cli(command)
        assert code == 1
        assert "holds no runs yet" in printed


def test_a_run_folder_of_format_version_1_opens(cli, tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/run-v1", tmp_path / "run")
    assert cli("report", "run")[0] == 0
    page = (tmp_path / "run/report.html").read_text()
    for text in ("Table 1: PAC-Bayes bounds", "(8.849)", "badge agrees", "bayes-ood experiment=table1"):
        assert text in page
    assert "'-27.595" in (tmp_path / "run/claims.csv").read_text()
    assert "&#39;-" not in page


def test_a_claim_leads_to_its_number_and_a_kernels_row_has_no_width(run):
    result = run("experiment=fig2", "budget=smoke")
    assert result.claims.set_index("claim")["shown_in"]["cosine_detects"] == "tables/detection"
    rows = [row[:2] for row in result.record.tables["quality"]["rows"] if "ReLU" in row[0]]
    assert [name.rpartition(", ")[2] for name, _ in rows] == ["infinite width", "width 100", "width 5"]


def test_a_paper_that_is_given_by_configs_alone_has_its_place_in_the_report_and_the_verdicts(cli, tmp_path):
    write_config(tmp_path / "mine", "experiment/splines", SPLINES)
    write_config(tmp_path / "mine", "claims/splines", CLAIM)
    write_config(
        tmp_path / "mine", "experiment/sums", "# @package _global_\ndefaults: [{override /stage: spline_kernel}]"
    )
    words = ["experiments=[splines,fig7,sums]", "repeats=1", "jobs=1", "track=false", "hydra.run.dir=run"]
    assert cli("reproduce", "--config-dir", "mine", *words)[0] == 0
    page = (tmp_path / "run/report.html").read_text()
    assert "the experiments of three papers" in page
    findings = between(page, "<b>The note</b> claims that variances grow.", "</div>")
    assert "Of 1 finding, 1 holds." in findings
    assert '<a href="#finding-splines-splines.grows">Splines grow fast.</a>' in findings
    assert "judged none of its claims" in between(page, "<b>The second paper</b>", "<b>The note</b>")
    chapters = re.findall(r'<h2>([^<]*)</h2>\s*<section id="(\w+)"', page)
    assert chapters == [
        ("The first paper: uncertainty depends on the prior", "fig7"),
        ("A note on splines", "splines"),
        ("Our own experiments", "sums"),
    ]
    verdicts = between(page, 'id="papers-claims"', "<h2>")
    assert "The note is <i>Splines &amp; &lt;more&gt;</i>." in verdicts
    assert "faster than the square" in verdicts
    claims = bo.load_run(tmp_path / "run").claims
    assert claims.set_index("claim").loc["grows", ["paper", "verdict"]].tolist() == ["splines", "agrees"]


def test_a_malformed_paper_is_refused(run):
    with pytest.raises(bo.InputError, match=r"papers\.mine is malformed.*thesis"):
        run("experiment=rgpr_kernel", "+papers.mine={heading:Mine,called:Mine}")


@pytest.mark.parametrize(("source", "heading"), [("Table 1", "The first paper"), ("RGPR", "The second paper")])
def test_a_reproduction_of_format_version_1_keeps_its_papers(tmp_path, source, heading):
    child = shutil.copytree(ROOT / "tests/fixtures/run-v1", tmp_path / "table1")
    claims = child / "claims.csv"
    pd.read_csv(claims, dtype=str).assign(source=source).to_csv(claims, index=False)
    parent = {"name": "reproduce", "title": "", "command": "", "kind": "reproduction", "status": "FINISHED"}
    (tmp_path / "run.json").write_text(json.dumps(parent | {"format_version": 1, "children": ["table1"]}))
    page = write_report(tmp_path).read_text()
    assert re.search(r'<h2>([^<:]*)[^<]*</h2>\s*<section id="table1"', page)[1] == heading
    assert "the verdicts on its claims" in between(page, f"<b>{heading}</b>", "<b>")
    assert page.count("the verdicts on its claims") == 1


def test_the_claims_in_a_config_of_format_version_1_get_their_papers():
    claims = OmegaConf.to_container(OmegaConf.load(ROOT / "conf/claims/rgpr_kernel.yaml"))
    del claims["cubic"]["finding"]
    migrated = version1.with_papers({"claims": claims})
    assert [claim.paper for claim in parse_claims(migrated["claims"], "", version1.papers())] == ["rgpr"]
