"""What only a built wheel can get wrong: the files beside the code, and the entry points."""

import os
import subprocess
import sys
import zipfile

import pytest

from pipeline.run.results.folder import Record
from tests.helpers import ROOT

# One worker runs all of these, so that they share the wheel.
pytestmark = pytest.mark.xdist_group("installed")

# As the script that pip writes, but it also makes sure that the checkout is not what runs.
SCRIPT = """
import sys
from importlib.metadata import distributions

site = sys.argv.pop(1)
(wheel,) = distributions(path=[site])
main = wheel.entry_points.select(group="console_scripts")["bayes-ood"].load()
assert sys.modules[main.__module__].__file__.startswith(site)
main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel unpacked."""
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


def files_under(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {path.relative_to(folder) for path in files if not path.name.startswith(".")}


@pytest.mark.parametrize(
    ("in_checkout", "in_wheel"),
    [("pipeline", "pipeline"), ("conf", "pipeline/conf"), ("data/sample", "pipeline/data/sample")],
)
def test_the_wheel_has_all_code_templates_configs_and_samples(site, in_checkout, in_wheel):
    expected = files_under(ROOT / in_checkout)
    assert expected
    assert expected - files_under(site / in_wheel) == set()


def test_the_wheels_command_reproduces_a_figure_from_the_sample_in_an_empty_folder(site, tmp_path):
    words = ["reproduce", "experiments=[fig6]", "budget=smoke", "track=false", "hydra.run.dir=run"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", SCRIPT, site, *words], cwd=tmp_path, env=environment, check=True)
    assert Record.read(tmp_path / "run").embedded_sample
    assert "fig6-figures" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
