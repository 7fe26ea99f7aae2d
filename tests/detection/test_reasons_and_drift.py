import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from tests.detection.test_threshold import TABLES, long_tailed
from tests.helpers import ROOT


def rides(rows, seed):
    random = np.random.default_rng(seed)
    table = long_tailed(random, rows)
    return table.assign(b=table["a"] + 0.1 * table["b"], seats=random.integers(1, 7, rows))


NEW = rides(200, 1).set_axis(range(1000, 1200))


@pytest.fixture(scope="module")
def detector():
    return bo.OODDetector().fit(rides(600, 0))


def test_reasons_name_the_column_its_value_and_what_is_usual(detector):
    reasons = detector.explain(NEW)
    assert (reasons != "").equals(detector.assess(NEW)["flag"].rename("reason"))
    assert detector.explain(NEW.assign(seats=30)).str.startswith("seats = 30 (usually 1 to 6)").all()
    assert detector.explain(NEW.assign(paid="=1+1")).str.startswith("paid = '=1+1' (never seen in training)").all()
    assert detector.explain(NEW.assign(c=np.nan)).str.startswith("c is missing (never in training)").all()
    unlike = detector.explain({"a": 1.5, "b": -1.5, "c": 0, "city": "c1", "paid": "cash", "seats": 3})[0]
    assert {part.split()[0] for part in unlike.split("; ")} <= {"a", "b"}
    assert "in the most similar row" in unlike
    assert detector.explain(NEW[:0]).empty


def test_drift_names_the_changed_column_alone(detector):
    changes = {
        "c": NEW["c"] + 0.6,
        "paid": np.where(NEW["c"] > -1, "cash", "card"),
        "city": NEW["city"].mask(NEW["c"] > 0.5, NEW.index.astype(str)),
        "seats": NEW["seats"].mask(NEW["c"] > 1.3),
    }
    for name, values in changes.items():
        found = detector.drift(NEW.assign(**{name: values}))
        assert found.p_value < 0.001
        assert found.columns.query("p_value < 0.01").index.tolist() == [name]
    shuffled = detector.drift(NEW.assign(b=NEW["b"].to_numpy()[::-1]))
    assert shuffled.p_value < 1e-6 < 0.05 < shuffled.columns["p_value"].min()
    with pytest.raises(bo.InputError, match="at least one row"):
        detector.drift(NEW[:0])


@pytest.mark.parametrize("table", TABLES)
def test_drift_keeps_its_level(table):
    random, make, p_values = np.random.default_rng(0), TABLES[table], []
    for _ in range(20):
        detector = bo.OODDetector().fit(make(random, 200))
        p_values += [detector.drift(make(random, rows).astype("f4", errors="ignore")).p_value for rows in (5, 60, 1000)]
    assert np.mean(np.array(p_values) <= 0.1) <= 0.1


def test_the_commands_explain_warn_and_test_for_drift(cli, detector):
    detector.save("saved")
    NEW.assign(seats=100 * NEW["seats"]).to_csv("unit.csv", index=False, sep=";", decimal=",")
    NEW.to_csv("same.csv", index=False)
    assert "most rows are flagged for the column 'seats'" in cli("score", "saved", "unit.csv")[1]
    assert "warning" not in cli("score", "saved", "same.csv", "--explain", "--out", "scores.csv")[1]
    assert pd.read_csv("scores.csv")["reason"].fillna("").tolist() == detector.explain(NEW).tolist()
    assert cli("drift", "saved", "same.csv")[1].startswith("No drift found in 200 rows")
    assert "Changed: 'seats'." in cli("drift", "saved", "unit.csv", "--out", "drift.csv")[1]
    assert pd.read_csv("drift.csv")["column"][0] == "seats"


def test_a_detector_of_version_1_gives_reasons_and_tests_its_scores():
    old = bo.load_detector(ROOT / "tests/fixtures/release-0.1/exact.safetensors")
    far = pd.read_csv(ROOT / "tests/fixtures/release-0.1/rows.csv").assign(depth=5000)
    assert old.explain(far).str.startswith("depth = 5000 (usually").all()
    assert old.drift(far).p_value < 0.01
    assert old.drift(far).columns.empty
