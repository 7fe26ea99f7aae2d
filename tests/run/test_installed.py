"""The whole reproduction, from a built wheel, offline and in an empty folder."""

import os
import subprocess
import sys
import zipfile

import pytest
from omegaconf import OmegaConf

from pipeline.run.folder import Record, read_frame
from tests.helpers import ROOT


@pytest.fixture(scope="module")
def reproduction(tmp_path_factory):
    site, empty = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("empty")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", site], cwd=ROOT, check=True)
    zipfile.ZipFile(next(site.glob("*.whl"))).extractall(site)
    script = f"import pipeline.run.cli as cli; assert cli.__file__.startswith({str(site)!r}); cli.main()"
    command = [sys.executable, "-c", script, "reproduce", "budget=smoke", "hydra.run.dir=run"]
    subprocess.run(command, cwd=empty, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    return empty / "run"


def test_every_experiment_finishes_and_no_claim_is_judged(reproduction):
    listed = OmegaConf.load(ROOT / "conf/experiment/reproduce.yaml").experiments
    children = Record.read(reproduction).children
    claims = read_frame(reproduction / "claims.csv")
    assert set(claims["experiment"]) == set(listed)
    assert set(claims[claims["experiment"].isin(children)]["verdict"]) == {"not comparable"}
    assert read_frame(reproduction / "metrics.csv")["value"].notna().all()
