"""The manual's examples run, its links lead somewhere, and it agrees with the code."""

import multiprocessing
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import pytest
from omegaconf import OmegaConf

import pipeline as bo
from tests.benchmarks.__main__ import NAMES as BENCHMARKS
from tests.helpers import COMMAND, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.py"))
# MLflow is not among these, since the package must set its environment before it is imported.
SLOW_IMPORTS = [
    "torch",
    "gpytorch",
    "pandas",
    "scipy.stats",
    "sklearn.ensemble",
    "matplotlib.pyplot",
    "pyarrow.parquet",
]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w+)\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


def run_in_new_process(function, *arguments):
    """The process takes this one's folder, `sys.argv` and `sys.path`.

    It is forked from a server that has made the slow imports once. It has imported neither the package nor a guide's
    modules, so an example that lacks an import fails as it would for a user.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW_IMPORTS)
    process = context.Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


def run_python(program):
    run_in_new_process(exec, program, {"__name__": "__main__"})


def run_shell(script):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for line in script.replace("\\\n", "").splitlines():
            words = shlex.split(line, comments=True)
            if words == ["export", "PYTHONPATH=."]:
                patch.syspath_prepend(Path.cwd())
            elif words[:1] == ["bayes-ood"]:
                patch.setattr(sys, "argv", words)
                run_in_new_process(runpy.run_path, COMMAND, None, "__main__")
            else:
                subprocess.run(["bash", "-ec", line], check=True)


@pytest.mark.xdist_group("examples")
@pytest.mark.parametrize("name", ["your-data", "your-network", "your-kernel", "your-prior", "methods", "python"])
def test_examples_run(name, tmp_path, monkeypatch, empty_store):
    """A block that opens with a file's name is that file. Others are run, unless marked py, as Spark's is."""
    monkeypatch.chdir(tmp_path)
    Path("outputs").mkdir()
    shutil.copy(empty_store, "outputs")
    runners = {"sh": run_shell, "python": run_python}
    runs = 0
    for language, text in blocks(f"docs/{name}.md"):
        file_name = re.match(r"(?:# @package \S+\n)?# (\S+\.(py|yaml))\n", text)
        if file_name:
            path = Path(file_name[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif language != "py":
            runners[language](text)
            runs += 1
    assert runs


@pytest.mark.parametrize("script", TUTORIALS, ids=lambda script: script.stem)
@pytest.mark.filterwarnings("error::UserWarning:<run_path>")
@pytest.mark.usefixtures("minilm")
def test_a_tutorial_runs_without_a_warning_and_its_page_has_its_pictures(script, tmp_path, monkeypatch):
    shown = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.close()))
    runpy.run_path(str(script))
    assert len(shown) == read(script.with_suffix(".md")).count("![") > 0


@pytest.mark.parametrize("script", TUTORIALS, ids=lambda script: script.stem)
def test_a_tutorials_page_shows_its_script(script):
    page = read(script.with_suffix(".md"))
    missing = [cell.source for cell in jupytext.read(script).cells if cell.source not in page]
    assert missing == [], "run make tutorials"


def test_the_readme_shows_the_tested_audit():
    assert blocks("docs/your-data.md")[0] in blocks("README.md")


@pytest.mark.usefixtures("minilm")
def test_the_readmes_detector_for_texts_flags_the_other_topic(capsys):
    exec(next(text for language, text in blocks("README.md") if language == "python"))
    assert re.findall("True|False", capsys.readouterr().out)[-1] == "True"


def test_the_readme_has_the_counts_of_the_page_of_verdicts():
    counts = re.findall(r"^Of \d+ finding.*", read("docs/verdicts.md"), re.MULTILINE)
    assert len(counts) == 3
    for sentence in counts:
        assert sentence in read("README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_guide_lists_every_public_name():
    listed = read("docs/python.md").partition("## The public names")[2]
    assert set(re.findall(r"`(\w+)`", listed)) == set(bo.__all__)


def test_the_page_on_performance_lists_every_benchmark():
    listed = re.search(r"picks among (.*?)\. ", read("docs/performance.md"))[1]
    assert re.findall(r"`(\w+)`", listed) == BENCHMARKS


def notes_of_claims():
    for path in (ROOT / "conf/claims").glob("*.yaml"):
        for claim in OmegaConf.to_container(OmegaConf.load(path)).values():
            if isinstance(claim, dict) and "note" in claim:
                yield claim["note"]


def test_each_claim_of_the_papers_that_differs_has_a_cause_and_a_figure():
    section = read("docs/verdicts.md").partition("## Our own questions")[0]
    items = re.findall(r"^- \*\*Differs\.\*\* (.*) \[Our figure", section, re.MULTILINE)
    endings = tuple(note[-40:] for note in notes_of_claims())
    assert len(items) == section.count("**Differs.**") > 0
    for item in items:
        assert item.replace("\\", "").endswith(endings)
