"""Columns' roles, bounds, bad cells, false discoveries and updates."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import false_discovery_control

import pipeline as bo
from pipeline.inputs.tables.times import as_times
from pipeline.inputs.user_data import table
from tests.detection.rates import flagged
from tests.detection.tables import numbers, subjects


def houses(rows, seed):
    random = np.random.default_rng(seed)
    area = np.exp(random.normal(7.5, 0.4, rows)).round()
    price, lot = (area * np.exp(random.normal(5.5, 0.3, rows))).round(), np.exp(random.normal(9, 1, rows)).round()
    columns = {"price": price, "area": area, "lot": lot, "shore": (np.arange(rows) % 100 == 0).astype(int)}
    return pd.DataFrame(columns | {"cellar": (area * 0.3).round() * (random.random(rows) < 0.4)})


OLD, NEW = houses(600, 0), houses(200, 1)


@pytest.fixture(scope="module")
def detector():
    return bo.OODDetector().fit(OLD)


@pytest.mark.parametrize(
    "fault", [{"price": NEW["price"] / 1000}, {"price": -1}, {"price": 0}, {"lot": NEW["lot"] / 43560}, {"cellar": -1}]
)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("model", ["auto", "relu"])
def test_a_column_of_one_sign_is_guarded_towards_zero(fault, sign, model):
    reasons = bo.OODDetector(model).fit(sign * OLD).explain(sign * NEW.assign(**fault))
    assert reasons.str.contains(f"{next(iter(fault))} = ").mean() >= 0.95


def test_a_huge_value_in_a_column_of_zeros_is_flagged_where_a_small_one_is_ordinary():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 200)) * (random.random((300, 200)) < 0.004)
    rows = np.zeros((2, 200))
    rows[:, np.flatnonzero(~x.any(0))[0]] = 0.001, 1e6
    assert bo.OODDetector().fit(x).assess(rows)["flag"].tolist() == [False, True]


def test_two_words_score_as_zero_and_one_do(detector):
    old, new = (x.assign(shore=x["shore"].map({0: "no", 1: "yes"})) for x in (OLD, NEW.assign(shore=1)))
    found, expected = bo.OODDetector().fit(old).assess(new), detector.assess(NEW.assign(shore=1))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)
    assert found["flag"].mean() > 0.9


def test_a_frame_and_a_file_get_the_same_columns(tmp_path):
    random = np.random.default_rng(0)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=600), "D")
    extra = {"date": dates.strftime("%Y%m%dT000000"), "sold": dates, "saleID": [f"x-{at}" for at in range(600)]}
    frame = OLD.assign(**extra, zone=random.integers(3, size=600), note="a")
    frame.to_csv(tmp_path / "t.csv", index=False)
    wishes = {"ignore": ["Note"], "categorical": ["zone"]}
    with pytest.warns(UserWarning, match="left out") as caught:
        detector = bo.OODDetector(**wishes).fit(frame)
    left_out = [str(warning.message).partition(" (")[0] for warning in caught]
    assert left_out == ["left out 'date', 'sold'", "left out 'saleID'"]
    schema, audited = detector._detector.representation.schema, table(tmp_path / "t.csv", **wishes).schema
    assert (sorted(schema.names), schema.units) == (audited.names, audited.units)
    assert flagged(detector, NEW.assign(zone=1)) < 0.1
    assert flagged(detector, NEW.assign(zone=1.5)) == 1
    assert detector.assess(frame.to_numpy()).equals(detector.assess(frame))


def test_an_arrow_table_is_matched_by_name(detector):
    assert detector.assess(pa.table(NEW.iloc[:, ::-1])).equals(detector.assess(NEW))
    assert bo.OODDetector().fit(pa.table(OLD)).assess(NEW).equals(detector.assess(NEW))


@pytest.mark.parametrize("kind", ["string", "category", pd.ArrowDtype(pa.string())])
def test_codes_and_a_category_named_na_are_categories_under_any_dtype(kind):
    frame = OLD.assign(code=["01234", "01240", "09"] * 200, region=["NA", "EU", "EU", "AS"] * 150)
    schema = bo.OODDetector("knn").fit(frame.astype({"code": kind, "region": kind}))._detector.representation.schema
    assert (set(schema.units), schema.not_missing) == (set(OLD), ["NA"])


def test_a_second_unit_is_named_beside_the_first(tmp_path):
    frame = OLD.assign(use=[f"{at / 7:.1f} {'km/l' if at % 50 else 'km/kg'}" for at in range(600)])
    frame.to_csv(tmp_path / "t.csv", index=False)
    for fit in (lambda: table(tmp_path / "t.csv"), lambda: bo.OODDetector().fit(frame)):
        with pytest.raises(bo.InputError, match="is in km/kg, but most of the column is in km/l"):
            fit()


def test_levels_that_are_all_text_are_categories():
    frame = OLD.assign(children=["0", "1", "2", "3+"] * 150)
    assert flagged(bo.OODDetector("knn").fit(frame), frame.assign(children="1.5")) == 1


def test_numbers_with_some_text_are_categories_only_on_request():
    frame = OLD.assign(children=[1, 2, "3+"] * 200)
    with pytest.raises(bo.InputError, match=r"3\+.*categorical"):
        bo.OODDetector("knn").fit(frame)
    detector = bo.OODDetector("knn", categorical=["children"]).fit(frame)
    assert detector.assess(frame.assign(children="7"))["flag"].all()


@pytest.mark.parametrize("units", [["EUR,m2,m2,,m2"], ["[$],(ft²),ft²,-,ft²", ",Avg,Avg,Smp,Max"]])
def test_rows_of_units_under_the_header_are_skipped(tmp_path, units):
    header, *rows = OLD.to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join([header, *units, *rows]), encoding="utf-8")
    data = table(tmp_path / "t.csv")
    np.testing.assert_array_equal(data.x[list(OLD)], OLD)
    assert f"skipped {len(units)} unit row(s)" in " ".join(data.provenance.notes)
    (tmp_path / "t.csv").write_text("\n".join([header, "error,error,error,error,error", *rows]))
    with pytest.raises(bo.InputError, match="row 2"):
        table(tmp_path / "t.csv")


def test_many_numbered_labels_get_a_note():
    with pytest.warns(UserWarning, match="150 whole numbers .* task=classification"):
        bo.OODDetector("knn").fit(OLD, np.arange(600) % 150)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y%m%dT000000", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d %H:%M"]
)
def test_dates_keep_their_order_in_any_spelling(form):
    days = np.random.default_rng(0).permutation(400)
    times = as_times((pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")).strftime(form), "time")
    np.testing.assert_array_equal((times - times.min()) / 86400, days)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month first"),
        (["2024-01-01", "soon"], "'soon'"),
        ([1, None], "missing"),
    ],
)
def test_doubtful_times_are_refused(cells, words):
    with pytest.raises(bo.InputError, match=words):
        as_times(cells, "time")


def test_a_row_beyond_a_bound_is_flagged_at_any_rate_and_does_not_train(tmp_path):
    with pytest.warns(UserWarning, match="Left out 1 faulty row"):
        detector = bo.OODDetector(bounds={"Shore": (0, 1), "lot": (None, 1e6)}, false_alarm_rate=0.002).fit(
            OLD.assign(shore=OLD["shore"].mask(OLD.index == 5, 7))
        )
    detector.save(tmp_path / "saved")
    found = bo.load_detector(tmp_path / "saved").assess(NEW[1:3].assign(shore=[1.01, 0]), with_reasons=True)
    assert found["reason"].tolist() == ["shore = 1.01 is above its declared bound of 1", ""]
    assert (found["flag"].tolist(), found["p_value"][1]) == ([True, False], 0)
    for bounds, words in (({"cost": (0, 1)}, "no feature"), ({"lot": (2, 1)}, "lies above"), ({"lot": 0}, "lower and")):
        with pytest.raises(bo.InputError, match=words):
            bo.OODDetector(bounds=bounds).fit(OLD)


@pytest.mark.parametrize("cell", ["error", np.inf])
def test_a_bad_cell_can_flag_its_row_and_leave_the_rest(cli, detector, cell):
    rows = NEW.assign(lot=NEW["lot"].astype(object).mask(NEW.index == 3, cell)).infer_objects()
    with pytest.raises(bo.InputError, match=r"row 3, column 'lot'.*bad_cells"):
        detector.assess(rows)
    detector.save("saved")
    found = bo.load_detector("saved").set_params(bad_cells="flag").assess(rows, with_reasons=True)
    assert found["reason"][3].startswith(f"lot = '{cell}' is not a finite number")
    pd.testing.assert_frame_equal(found.drop(3), detector.assess(NEW, with_reasons=True).drop(3))
    rows.to_csv("new.csv", index=False)
    assert cli("score", "saved", "new.csv")[0] == 1
    assert cli("score", "saved", "new.csv", "--bad-cells", "flag", "--out", "out.csv")[0] == 0
    assert pd.read_csv("out.csv")["flag"].equals(found["flag"])
    assert cli("drift", "saved", "new.csv", "--bad-cells", "flag")[0] == 0
    with pytest.warns(UserWarning, match="Left out 1 faulty row"):
        trained = bo.OODDetector(bad_cells="flag").fit(rows)
    assert trained.assess(OLD).equals(bo.OODDetector().fit(NEW.drop(3)).assess(OLD))


def test_false_discoveries_are_controlled_and_a_powerless_rule_says_so(cli):
    random = np.random.default_rng(0)
    detector, shares = bo.OODDetector().fit(numbers(random, 1000)), []
    for _ in range(10):
        batch = numbers(random, 500) + 6 * (np.arange(500) < 25)[:, None]
        found = detector.assess(batch, false_discovery_rate=0.1)
        assert found["flag"].tolist() == (false_discovery_control(found["p_value"]) <= 0.1).tolist()
        assert found["flag"][:25].all()
        shares.append(found["flag"][25:].sum() / found["flag"].sum())
    assert np.mean(shares) < 0.15
    detector.save("saved")
    batch.to_csv("new.csv", index=False)
    printed = cli("score", "saved", "new.csv", "--false-discovery-rate", "0.1", "--explain")[1]
    scored = pd.read_csv(io.StringIO(printed.partition("Flagged")[0]))
    assert scored["flag"].equals(found["flag"])
    assert scored["reason"].notna().equals(found["flag"])
    with pytest.warns(UserWarning, match="unless 48 or more stand out"):
        assert not detector.assess(batch[24:], false_discovery_rate=0.01)["flag"].any()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_update_of_a_saved_detector_equals_a_fit_on_all_rows(tmp_path):
    x = subjects(np.random.default_rng(0), 400)
    x["self"] = ["NA", "b", "", "c"] * 75 + ["new"] * 100
    y = pd.Series(np.where(x["a"] > 0, 1, 2), name="y")
    bo.OODDetector(seed=3).fit(x[:300], y[:300], groups="subject").save(tmp_path / "saved")
    detector = bo.load_detector(tmp_path / "saved")
    assert flagged(detector, x[300:]) == 1
    assert detector.update(x.assign(y=y)[300:]) is detector
    pd.testing.assert_frame_equal(detector.assess(x), bo.OODDetector(seed=3).fit(x, y, groups="subject").assess(x))
    unlabelled = bo.load_detector(tmp_path / "saved").update(x[300:]).assess(x)
    assert unlabelled["score"].equals(detector.assess(x)["score"])
    assert (unlabelled["prediction"] == y)[:300].mean() > 0.9
    with pytest.raises(bo.InputError, match="needs groups"):
        detector.update(x.drop(columns="subject"))
    with pytest.raises(bo.InputError, match="needs y"):
        bo.OODDetector("knn").fit(x[:300], y[:300]).update(x[300:])
