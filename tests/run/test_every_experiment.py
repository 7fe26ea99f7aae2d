"""The whole reproduction under budget=smoke. Its figures are built, but neither laid out nor rendered."""

import re

import pytest
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import ROOT
from tests.stages.figures import save_placeholders

# One worker runs all of these, so that they share the reproduction.
pytestmark = pytest.mark.xdist_group("every experiment")
# No sample of their data is embedded. Other tests run their stages.
NEED_DATA = ["gap_splits", "rgpr_regression", "nngp_cifar10"]


def experiments_of(name):
    return set(OmegaConf.load(ROOT / f"conf/experiment/{name}.yaml").experiments)


@pytest.fixture(scope="module")
def reproduction(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("empty"))
        save_placeholders(patch)
        # The report is written once, at the end, and not again after each experiment.
        patch.setattr("pipeline.run.jobs.reproduction.write_report", lambda folder: None)
        return bo.run("reproduce", "budget=smoke", "jobs=1", track=False).folder


def test_every_experiment_finishes_and_no_claim_is_judged(reproduction):
    children = Record.read(reproduction).children
    assert [name for name in children if Record.read(reproduction / name).status != "FINISHED"] == NEED_DATA
    claims = read_frame(reproduction / "claims.csv")
    # Our studies run in short versions, by which nothing is judged.
    assert set(claims["experiment"]) == experiments_of("reproduce") - experiments_of("studies")
    assert set(claims[claims["experiment"].isin(set(children) - set(NEED_DATA))]["verdict"]) == {"not comparable"}
    assert read_frame(reproduction / "metrics.csv")["value"].notna().all()


def test_the_docs_map_every_figure_and_table_to_an_output(reproduction):
    page = (ROOT / "docs/reproduction.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \|.*\| `bayes-ood experiment=(\w+)` \| (.+) \|$", page, re.MULTILINE)
    published = {"Table 1", "Table S1", "RGPR: kernel", "RGPR: confidence"}
    published |= {f"Fig. {number}" for number in range(1, 9)}
    published |= {f"Fig. S{number}" for number in range(1, 10)}
    published |= {f"RGPR: table, {name}" for name in ("MNIST", "CIFAR-10", "SVHN", "CIFAR-100")}
    assert published <= {title for title, _, _ in rows}
    assert {experiment for _, experiment, _ in rows} == experiments_of("reproduce")
    children = Record.read(reproduction).children
    for _, experiment, cell in rows:
        if experiment in NEED_DATA:
            continue
        # The columns that the budget leaves out write the files of the MNIST column.
        folder = reproduction / (experiment if experiment in children else "rgpr_mnist")
        files = re.findall("`(.+?)`", cell)
        assert files
        assert [name for name in files if not (folder / name).exists()] == []
