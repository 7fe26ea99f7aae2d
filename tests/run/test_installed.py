"""The whole reproduction, from a built wheel, offline and in an empty folder."""

import os
import re
import subprocess
import sys
import zipfile

import pytest
from omegaconf import OmegaConf

from pipeline.run.results.folder import Record, read_frame
from tests.helpers import ROOT

# One worker runs all of these, so that they share the reproduction.
pytestmark = pytest.mark.xdist_group("installed")
# No sample of its tables is embedded. The tests of the studies run it on a table of their own.
NEEDS_DATA = "gap_splits"


@pytest.fixture(scope="module")
def reproduction(tmp_path_factory):
    site, empty = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("empty")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", site], cwd=ROOT, check=True)
    zipfile.ZipFile(next(site.glob("*.whl"))).extractall(site)
    script = f"import pipeline.run.cli as cli; assert cli.__file__.startswith({str(site)!r}); cli.main()"
    command = [sys.executable, "-c", script, "reproduce", "budget=smoke", "hydra.run.dir=run", "jobs=1"]
    subprocess.run(command, cwd=empty, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    return empty / "run"


def test_every_experiment_finishes_and_no_claim_is_judged(reproduction):
    listed = OmegaConf.load(ROOT / "conf/experiment/reproduce.yaml").experiments
    children = Record.read(reproduction).children
    claims = read_frame(reproduction / "claims.csv")
    # Our studies run in short versions, by which nothing is judged.
    studies = OmegaConf.load(ROOT / "conf/experiment/studies.yaml").experiments
    assert set(claims["experiment"]) == set(listed) - set(studies)
    assert set(claims[claims["experiment"].isin(children)]["verdict"]) == {"not comparable"}
    assert read_frame(reproduction / "metrics.csv")["value"].notna().all()


def test_the_docs_map_every_figure_and_table_to_an_output(reproduction):
    page = (ROOT / "docs/reproduction.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \|.*\| `bayes-ood experiment=(\w+)` \| (.+) \|$", page, re.MULTILINE)
    published = [f"Fig. {number}" for number in (*range(1, 9), *(f"S{number}" for number in range(1, 10)))]
    slides = ["kernel", "confidence", "table, MNIST", "table, CIFAR-10", "table, SVHN", "table, CIFAR-100"]
    assert {*published, "Table 1", "Table S1", *(f"RGPR: {name}" for name in slides)} <= {row[0] for row in rows}
    assert {row[1] for row in rows} == set(OmegaConf.load(ROOT / "conf/experiment/reproduce.yaml").experiments)
    ran = Record.read(reproduction).children
    for _, experiment, files in (row for row in rows if row[1] != NEEDS_DATA):
        # The columns that the budget leaves out write the files of the MNIST column.
        folder, listed = (
            reproduction / (experiment if experiment in ran else "rgpr_mnist"),
            re.findall("`(.+?)`", files),
        )
        assert listed
        assert [name for name in listed if not (folder / name).exists()] == []
