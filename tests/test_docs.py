import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import pytest
from omegaconf import OmegaConf

import pipeline as bo
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.py"))


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", ["your-data", "your-network", "your-kernel", "methods", "python"])
def test_examples_run(name, tmp_path):
    """A block that opens with a file's name is that file. Others are run, unless marked py, as Spark's is."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shells, runs = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}, 0
    for language, text in blocks(ROOT / f"docs/{name}.md"):
        if named := re.match(r"# (\S+\.(py|yaml))\n", text):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(text, encoding="utf-8")
        elif language != "py":
            subprocess.run([*shells[language], text], cwd=tmp_path, env=environment, check=True)
            runs += 1
    assert runs


@pytest.mark.parametrize("script", TUTORIALS, ids=lambda script: script.stem)
@pytest.mark.usefixtures("minilm")
def test_a_tutorial_runs_and_its_page_shows_it_with_its_pictures(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.close()))
    shown, page = [], script.with_suffix(".md").read_text(encoding="utf-8")
    runpy.run_path(str(script))
    assert len(shown) == page.count("![") > 0
    assert [cell.source for cell in jupytext.read(script).cells if cell.source not in page] == [], "run make tutorials"


def test_the_readme_shows_the_tested_audit():
    assert blocks(ROOT / "docs/your-data.md")[0] in blocks(ROOT / "README.md")


@pytest.mark.usefixtures("minilm")
def test_the_readmes_detector_for_texts_flags_the_other_topic(capsys):
    exec(next(text for language, text in blocks(ROOT / "README.md") if language == "python"))
    assert re.findall("True|False", capsys.readouterr().out)[-1] == "True"


def test_the_readme_has_the_counts_of_the_page_of_verdicts():
    counts = re.search("^Of the papers' .*", (ROOT / "docs/verdicts.md").read_text(encoding="utf-8"), re.MULTILINE)[0]
    assert counts in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_guide_lists_every_public_name():
    listed = (ROOT / "docs/python.md").read_text(encoding="utf-8").partition("## The public names")[2]
    assert set(re.findall(r"`(\w+)`", listed)) == set(bo.__all__)


def test_each_claim_of_the_papers_that_differs_has_a_cause():
    page = (ROOT / "docs/verdicts.md").read_text(encoding="utf-8")
    rows = page.partition("## Claims of the papers that differ\n\n")[2].partition("\n\n")[0].splitlines()[2:]
    claims = [OmegaConf.to_container(OmegaConf.load(file)) for file in (ROOT / "conf/claims").glob("*.yaml")]
    notes = [own["note"][-40:] for file in claims for own in file.values() if isinstance(own, dict) and "note" in own]
    assert rows
    for row in rows:
        assert row.replace("\\", "").removesuffix(" |").endswith(tuple(notes))
