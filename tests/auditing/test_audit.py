import io
import subprocess

import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from pipeline.auditing.splits import split
from pipeline.auditing.subjects.subject import Subject
from pipeline.auditing.subjects.table_shifts import Shifts
from pipeline.detection.fitting import Examples
from pipeline.detection.representations.table.table import TableRows
from pipeline.inputs.tables.schema import Schema
from pipeline.inputs.user_data import UserData
from pipeline.run.results.folder import Record, read_frame
from tests.detection.tables import numbers, on_presets, series, subjects
from tests.helpers import COMMAND, mixed_table

AUDIT = ["experiment=audit", "budget=smoke", "stage.resamples=50", "hydra.run.dir=run"]
ONE_PRIOR = ["~models.relu", "~models.erf", "~models.cosine", "stage.baselines=[knn]"]


def test_the_parts_share_no_row_and_a_held_out_class_is_never_trained_on():
    y = pd.Series(np.arange(300) % 4)
    data = UserData(pd.DataFrame({"a": np.arange(300.0)}), y, Schema(["a"], {"a": ""}))
    examples = Examples(TableRows(data.schema), data.x, data.y, "classification", 0)
    splits = split(Subject(data), examples, false_alarm_rate=0.05, class_folds=3, seed=0)
    assert sorted(np.concatenate(list(splits.rows.values()))) == list(range(300))
    assert len(splits.folds) == 3
    for name, fold in splits.folds.items():
        parts = np.concatenate([fold.train, *fold.inside.values(), *fold.outside.values()])
        assert len(set(parts)) == len(parts) > 250
        assert int(name.split()[1]) not in set(y[fold.train])


def test_the_saved_detector_scores_alike_in_a_new_process(run, cli, tmp_path):
    mixed_table().to_csv("train é.csv", index=False)
    run(*AUDIT, "dataset.path=train é.csv", "dataset.target=label", "stage.choose=rbf")
    assert "The tables call it rbf." in Record.read(tmp_path / "run").summary
    # Enough rows for several chunks, saved in another dialect and order.
    new = pd.concat([mixed_table(50, seed=1)] * 600, ignore_index=True)
    new.iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    printed = subprocess.check_output([COMMAND, "score", "run", "new.csv", "--keep", "sample_id"], text=True)
    expected = pd.concat([new["sample_id"], bo.load_detector("run").assess(new)], axis=1)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, rtol=1e-9)

    new.astype(str).assign(mass=[*new["mass"][:-1], "lost"]).to_csv("bad.csv", index=False)
    code, message = cli("score", "run/detector", "bad.csv", "--out", "scores.csv")
    assert (code, (tmp_path / "scores.csv").exists()) == (1, False)
    assert "bad.csv, row 30001, column 'mass'" in message


@pytest.mark.parametrize(("shift", "sentence"), [(0, "No prior works"), (8, "Uncertainty detects")])
def test_the_verdict_follows_the_data(run, cli, tmp_path, shift, sentence):
    x, outside = np.random.default_rng(0).normal(size=(2, 150, 4))
    np.savez("in.npz", x=x)
    np.save("out.npy", outside + shift)
    run(*AUDIT, "dataset=arrays", "dataset.path=in.npz", "dataset.ood_path=out.npy")
    assert Record.read(tmp_path / "run").summary.split("\n\n")[-2].partition("? ")[2].startswith(sentence)
    assert cli("score", "run", "out.npy", "--out", "scores.csv")[0] == 0
    assert (pd.read_csv("scores.csv")["flag"].mean() > 0.9) == bool(shift)


def test_regression_with_a_network_and_inducing_points(run):
    x = np.random.default_rng(0).normal(size=(200, 2))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 100 + 10 * x[:, 0]}).to_parquet("t.parquet")
    words = ["dataset.path=t.parquet", "dataset.target=y", "stage.max_exact_rows=20", "stage.choose=rgpr"]
    result = run(*AUDIT, *words, "inference=rgpr", "inference.recipe.epochs=100")
    assert "The GPs are approximate" in " ".join(result.record.notes)
    errors = result.metrics.query("metric == 'test_mse'")
    assert set(errors["inference"]) == {"views", "local", "approximate", "rgpr", "baseline"}
    # The target's variance is 100.
    assert errors["value"].max() < 25
    assert bo.load_detector("run").assess([[1.0, 0.0]])["prediction"][0] == pytest.approx(110, abs=2)


@pytest.mark.draws
def test_users_text_stays_text(run, cli, tmp_path):
    names = ["=1+1", r"<b>$\bad_{50%}$ & co", "plain"]
    x = np.random.default_rng(0).normal(size=(150, 2)) + 5 * (np.arange(150) % 3)[:, None]
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": names * 50}).to_csv("t.csv", index=False)
    run(*AUDIT, "dataset.path=t.csv", "dataset.target=label", "stage.hyperparameters=fixed")
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert r"\${\textbackslash}bad\_\{50\%\}\$" in (tmp_path / "run/tables/audit.tex").read_text()
    assert cli("score", "run", "t.csv", "--out", "scores.csv")[0] == 0
    assert set(pd.read_csv("scores.csv")["prediction"]) == {"'=1+1", *names[1:]}


def test_copies_stay_on_one_side_and_a_counter_is_left_out(run, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(300, 4)), columns=list("abcd")).assign(y=random.choice(["u", "v"], 300))
    pd.concat([rows] * 4).assign(line=range(501, 1701)).to_csv("t.csv", index=False)
    pd.DataFrame(random.normal(size=(300, 4)), columns=list("abcd")).to_csv("same.csv", index=False)
    run(*AUDIT, *ONE_PRIOR, "dataset.path=t.csv", "dataset.target=y", "dataset.ood_path=same.csv")
    found = read_frame(tmp_path / "run/metrics.csv").query("metric in ('auroc', 'test_accuracy')")["value"]
    assert (found - 0.5).abs().max() < 0.2
    record = Record.read(tmp_path / "run")
    assert "Duplicate rows: 900" in " ".join(record.notes)
    assert "(they count the rows): 'line'" in " ".join(record.notes)
    assert "The tables call it views." in record.summary
    assert "Expect it to miss most inputs like those of same.csv" in record.summary
    assert [row[::2] for row in record.tables["answer"]["rows"]] == [
        ["ordinary", "false alarms: in line with the 5 in 100 that were asked for"],
        ["unusual: same.csv", "it misses most"],
    ]


def test_a_method_that_flags_clearly_more_replaces_the_default(run, tmp_path):
    # The OOD rows lie just off a plane, and far nearer to it than training rows are to each other.
    random = np.random.default_rng(0)
    x, outside = (
        np.c_[x, x.sum(1) + shift] for x, shift in zip(random.normal(size=(2, 600, 8)), (0, 0.7), strict=True)
    )
    np.save("x.npy", x + 0.001 * random.normal(size=x.shape))
    np.save("out.npy", outside)
    words = ["dataset=arrays", "dataset.path=x.npy", "dataset.ood_path=out.npy", "models.rbf.lengthscale=100"]
    run(*AUDIT, *ONE_PRIOR, *words, "stage.hyperparameters=fixed", "likelihood.variance=1e-8")
    summary = Record.read(tmp_path / "run").summary
    assert "The tables call it rbf. It was chosen because it flagged the most" in summary
    assert f"bayes-ood score {tmp_path / 'run'} FILE" in summary or "bayes-ood score run FILE" in summary
    assert bo.load_detector("run").assess(outside)["flag"].mean() > 0.9


def test_shifts_leave_no_row_ordinary():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"both": random.normal(size=200), "size": random.normal(50, 5, 200), "fixed": 1.0})
    made = {name: rows[x.columns] for name, rows in Shifts(x, random).of(x).items()}
    pd.testing.assert_frame_equal(made["flipped sign"], x.assign(size=-x["size"]))
    assert ((made["changed unit"] != x.loc[made["changed unit"].index]).sum(axis=1) == 1).all()
    assert ((made["one column shifted"] - x) / x.std(ddof=0)).abs().max(axis=1).round(6).eq(8).all()
    pd.testing.assert_frame_equal(made["smaller unit"], x.assign(size=x["size"] / 1000))
    assert made["zeros"].drop_duplicates().to_numpy().tolist() == [[0, 0, 1]]
    assert "zeros" not in (Shifts(x[["both"]], random).of(x[["both"]]))


def test_the_options_of_inference_take_effect_or_say_that_they_have_none(run):
    mixed_table().to_csv("t.csv", index=False)
    words = [*AUDIT, *ONE_PRIOR, "dataset.path=t.csv", "stage.choose=local"]
    result = run(*words, "inference=local", "inference.neighbours=8")
    assert bo.load_detector(result.folder).neighbours == 8
    assert "no effect" not in " ".join(result.record.notes)
    notes = " ".join(run(*words, "inference.relative=true", "stage.network=rbf").record.notes)
    assert "inference.relative has no effect, as an audit takes stage.relative" in notes
    assert "stage.network has no effect" in notes


def audited(run, rows, *words):
    rows.to_csv("t.csv", index=False)
    result = run(*AUDIT, *ONE_PRIOR, "dataset.path=t.csv", "stage.choose=views", *words)
    return result, result.metrics.query("model == 'views' and ood_set == ''").set_index("metric")["value"]


@pytest.mark.parametrize(("columns", "words"), [([], "the same 'subject'"), (["subject"], "sets of near-duplicates")])
def test_an_audit_finds_subjects_by_itself_and_its_detector_says_so(run, cli, columns, words):
    random = np.random.default_rng(0)
    x, new = (subjects(random, 1500, 6).sample(frac=1, random_state=0).drop(columns=columns) for _ in range(2))
    result, found = audited(run, x)
    detector = bo.load_detector(result.folder)
    assert words in detector.how_calibrated_
    assert detector.how_calibrated_ in result.record.summary
    assert max(found["false_alarm_rate"], detector.assess(new)["flag"].mean()) < 0.1
    assert words in cli("score", result.folder, "t.csv", "--out", "scores.csv")[1]
    # Wilson's interval for 300 independent rows is at most 0.07 wide, at these rates.
    (rate,) = result.metrics.query("model == 'views' and metric == 'false_alarm_rate'").itertuples()
    assert rate.high - rate.low > 0.07
    if columns:
        sets = pd.read_csv(result.folder / "near_duplicates.csv")
        assert f"{len(sets):,} of 1,500 inputs lie in {sets['set'].nunique()} sets" in result.record.summary
        assert result.tables["near_duplicates"]["first"][0] in (result.folder / "report.html").read_text()


def test_too_few_independent_rows_are_an_audits_headline(run):
    result, _ = audited(run, series(np.random.default_rng(0), 1000, 0.995))
    assert result.record.tables["answer"]["caption"].startswith("The held-out inputs are too few to hold")
    assert "in line with" not in result.tables["answer"].iloc[0, 2]
    assert result.record.summary.startswith("Warning: The false-alarm rate may be far from 0.05")


def test_a_rate_out_of_reach_is_refused_by_an_audit_and_by_score(run, cli):
    x = numbers(np.random.default_rng(0), 300)
    with pytest.raises(bo.InputError, match=r"The lowest rate that these allow is 0\.010"):
        audited(run, x, "stage.false_alarm_rate=0.001")
    folder = audited(run, x, "stage.false_alarm_rate=0.01")[0].folder
    code, printed = cli("score", folder, "t.csv", "--false-alarm-rate", "0.001")
    assert (code, "The lowest rate that these allow" in printed) == (1, True)


def test_arrays_take_groups(run):
    x = subjects(np.random.default_rng(0), 600, 6)
    np.savez("x.npz", x=x.drop(columns="subject").to_numpy(), who=x["subject"].to_numpy(str))
    result = run(*AUDIT, *ONE_PRIOR, "dataset=arrays", "dataset.path=x.npz", "dataset.groups=who")
    assert bo.load_detector(result.folder).how_calibrated_.startswith("As groups were given")


def test_an_audit_holds_subjects_out_when_told(run):
    random = np.random.default_rng(0)
    x, new = subjects(random, 1500).sample(frac=1, random_state=0), subjects(random, 1500)
    result, found = audited(run, x, "dataset.groups=Subject")
    assert max(found["false_alarm_rate"], bo.load_detector(result.folder).assess(new)["flag"].mean()) < 0.12
    with pytest.raises(bo.InputError, match=r"dataset\.groups has 3 distinct"):
        audited(run, subjects(random, 300, 100), "dataset.groups=subject")


@pytest.mark.parametrize("words", [[], ["dataset.time=when"]])
def test_an_audit_reports_the_rate_on_its_latest_rows(run, words):
    x = series(np.random.default_rng(0), 1000)
    x.loc[800:, "a"] += 6
    result, found = audited(run, x.sample(frac=1, random_state=0), *words)
    assert found["false_alarm_rate_latest"] > 0.5
    assert "latest rows differ" in result.record.summary


def test_an_audits_detector_keeps_its_rate_on_presets_and_can_be_updated(run):
    random = np.random.default_rng(0)
    detector = bo.load_detector(audited(run, on_presets(random, 2000))[0].folder)
    new = on_presets(random, 2000)
    assert detector.assess(new)["flag"].mean() < 0.06
    assert detector.drift(new).p_value > 0.05
    far = numbers(random, 600) + 20
    assert detector.assess(far)["flag"].all()
    with pytest.warns(UserWarning, match="repeat another"):
        assert detector.update(far[:500]).assess(far[500:])["flag"].mean() < 0.25


def test_an_audit_lists_suspect_rows_and_keeps_bounds_and_bad_cells(run):
    x = np.exp(numbers(np.random.default_rng(0), 500) / 2)
    x.loc[::50, "a"] *= 100
    rows = x.assign(b=["error", *x["b"][1:]]).assign(c=x["c"].mask(x.index == 1, -1))
    result, _ = audited(run, rows, "dataset.bounds={c:[0,null]}", "dataset.bad_cells=flag")
    assert "Left out 2 faulty row(s): 2, 3." in " ".join(result.record.notes)
    suspects = pd.read_csv(result.folder / "suspect_rows.csv")[:9]
    assert sorted(suspects["row"]) == list(range(52, 500, 50))
    assert suspects["reason"].str.startswith("a = ").all()
    assert bo.load_detector(result.folder).assess(rows[:2])["p_value"].tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore:X has no column names")
def test_an_array_in_the_files_order_is_refused_where_the_audit_has_sorted_the_columns(run):
    x = (numbers(np.random.default_rng(0), 200) + np.array([0, 10, 20]))[["c", "a", "b"]]
    detector = bo.load_detector(audited(run, x)[0].folder)
    assert detector.assess(x[detector.feature_names_in_].to_numpy())["flag"].mean() < 0.1
    with pytest.raises(bo.InputError, match="fit the audited file's order, 'c', 'a', 'b'"):
        detector.assess(x.to_numpy())
