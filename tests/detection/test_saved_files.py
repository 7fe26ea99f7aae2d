import re

import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from pipeline.core.storage import load_versioned, save_tensors
from tests.helpers import ROOT
from tests.release.record_second import fitted_on_network, fitted_on_table, points, small_network

FIXTURES = ROOT / "tests/fixtures"
ROWS = pd.read_csv(FIXTURES / "release-0.1/rows.csv")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    fitted_on_table("knn").save("~/table")
    fitted_on_network("energy").save("~/network")
    bo.last_layer_laplace(small_network(), points()[0]).save("~/posterior")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["home", "network", "posterior", "table"]
    assert bo.load_detector("~/table").model == "knn"
    assert bo.load_detector("~/network", small_network()).scorer == "energy"
    assert bo.load_posterior("~/posterior", small_network()).prior_precision == 1


@pytest.mark.parametrize(
    "name",
    [
        *("today", "release-0.1/mahalanobis", "release-0.1/exact"),
        *(f"release-2/{name}" for name in ("local", "mahalanobis", "network-feature_gp", "network-rgpr")),
    ],
)
def test_a_flipped_bit_in_any_tensors_name_is_damage(tmp_path, name):
    source, path = FIXTURES / f"{name}.safetensors", tmp_path / "saved"
    if name == "today":
        source = tmp_path / "today"
        fitted_on_table("local").save(source)
    content, (model, x) = source.read_bytes(), (small_network(), points()[2]) if "network" in name else (None, ROWS)
    ends = [found.start() - 1 for found in re.finditer(rb'":\{"dtype"', content)]
    expected, outcomes = bo.load_detector(source, model).assess(x), []
    for end in ends:
        path.write_bytes(content[:end] + bytes([content[end] ^ 1]) + content[end + 1 :])
        try:
            outcomes.append("harmless" if bo.load_detector(path, model).assess(x).equals(expected) else "wrong")
        except bo.InputError as error:
            outcomes.append("damaged" if "damaged" in str(error) else str(error))
    # An earlier format has no checksum of its names, and does not miss a tensor that no score needs.
    assert {"damaged"} <= set(outcomes) <= ({"damaged"} if name == "today" else {"damaged", "harmless"})


def test_an_earlier_detector_whose_threshold_was_spoilt_flags_again(tmp_path):
    tensors, header, _ = load_versioned(FIXTURES / "release-2/knn.safetensors", "detector", 2)
    tensors["scores"][:] = np.nan
    save_tensors(tmp_path / "spoilt", "detector", tensors, header | {"penalty": np.nan}, 2)
    found = bo.load_detector(tmp_path / "spoilt").assess(ROWS)
    assert found["flag"].tolist() == pd.read_csv(FIXTURES / "release-2/knn.csv")["flag"].tolist()
