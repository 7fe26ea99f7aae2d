import json

import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from tests.detection.tables import long_tailed, numbers, unruly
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
    assert float(unlike.partition("'a' suggests ")[2].split(")")[0]) == pytest.approx(1.5, abs=0.2)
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
    assert shuffled.p_value < 1e-6
    assert shuffled.columns.query("p_value < 0.05").index.tolist() == ["a", "b"]
    assert shuffled.columns["change"]["b"].startswith("no longer follows 'a'")
    with pytest.raises(bo.InputError, match="at least one row"):
        detector.drift(NEW[:0])


def test_the_effect_is_the_largest_difference_in_shares_whatever_the_size_of_the_batch():
    random = np.random.default_rng(0)
    detector = bo.OODDetector("knn", calibration_share=0.1).fit(numbers(random, 2000))
    for rows in (400, 8000):
        found = detector.drift(numbers(random, rows) + np.array([1, 0, 0]))
        # Two normals one sd apart differ most halfway: Φ(½) − Φ(−½).
        assert found.columns["effect"]["a"] == found.effect() == pytest.approx(0.383, abs=0.06)
    assert detector.drift(numbers(random, 400)).effect() == 0


def test_a_few_wild_cells_are_drift(detector):
    found = detector.drift(NEW.assign(c=NEW["c"].mask(np.arange(200) < 10, 50 + NEW["c"])))
    assert found.columns.query("p_value < 0.01")["change"].str.startswith("above").tolist() == [True]


def test_large_batches_of_unruly_columns_do_not_drift():
    random = np.random.default_rng(0)
    found = [bo.OODDetector().fit(unruly(random, 300)).drift(unruly(random, 600)).p_value for _ in range(20)]
    assert np.sum(np.array(found) <= 0.05) <= 2


def test_one_row_against_many_columns_does_not_drift():
    random = np.random.default_rng(0)
    detector = bo.OODDetector().fit(numbers(random, 100, 30))
    assert sum(detector.drift(numbers(random, 1, 30)).p_value <= 0.05 for _ in range(20)) <= 1


def test_levels_in_half_precision_do_not_drift():
    random = np.random.default_rng(0)
    old, new = (numbers(random, 800).assign(dose=random.choice([0.1, 0.7, 33.3], 800), fixed=0.3) for _ in range(2))
    detector = bo.OODDetector().fit(old)
    assert detector.drift(new.astype("f2")).p_value > 0.05
    assert detector.drift(new.assign(dose=new["dose"] * 1.02)).p_value < 1e-6


@pytest.mark.parametrize("as_target", [lambda x: x, lambda x: pd.Series(np.where(x > 0, "up", "down"), x.index)])
def test_a_target_in_the_batch_has_its_errors_tested(as_target, cli):
    old, new = (numbers(np.random.default_rng(seed), 300) for seed in (0, 1))
    detector = bo.OODDetector().fit(old, as_target(old["a"]).rename("y"))
    assert "y" not in detector.drift(new).columns.index
    assert detector.drift(new.assign(y=as_target(new["a"]).mask(new["c"] > 1))).p_value > 0.05
    changed = new.assign(y=as_target(new["b"]))
    found = detector.drift(changed).columns
    assert found.query("p_value < 0.01")["change"].str.startswith("the target is harder").to_dict() == {"y": True}
    pd.testing.assert_frame_equal(detector.drift(new.to_numpy(), changed["y"].to_numpy()).columns, found)
    detector.save("saved")
    changed.rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",", index=False)
    assert "Changed: 'y'" in cli("drift", "saved", "new.csv")[1]


def test_a_scheduler_gets_json_and_an_exit_code(cli, detector):
    detector.save("saved")
    NEW.to_csv("same.csv", index=False)
    NEW.assign(c=NEW["c"] + 1).to_csv("moved.csv", index=False)
    code, printed = cli("drift", "saved", "moved.csv", "--json", "--fail-on-drift")
    answer = json.loads(printed)
    assert (code, answer["drift"], answer["changed"], answer["rows"]) == (3, True, ["c"], 200)
    assert answer["columns"][0]["effect"] == answer["effect"] == pytest.approx(0.38, abs=0.1)
    assert cli("drift", "saved", "moved.csv")[0] == cli("drift", "saved", "same.csv", "--fail-on-drift")[0] == 0
    code, printed = cli("drift", "saved", "moved.csv", "--fail-on-drift", "--min-effect", "0.6")
    assert (code, printed.startswith("No drift that matters")) == (0, True)
    assert "from 0 to 1" in cli("drift", "saved", "moved.csv", "--min-effect", "5")[1]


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
