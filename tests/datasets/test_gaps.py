import hashlib

import numpy as np
import pandas as pd
import pytest
import torch

import pipeline as bo
from pipeline.datasets import gaps, uci_tables
from pipeline.support.errors import DataUnavailableError


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    columns = {
        "dose": random.uniform(0, 9, 120).round(3),
        "grade": np.resize([1, 2, 3, 4, 5], 120),
        "flag": np.resize([0, 1], 120),
        "site": random.choice(["north", "south"], 120),
    }
    return pd.DataFrame(columns).assign(response=lambda rows: 2 * rows["dose"] + 1)


def split_of(frame, tmp_path, **options):
    frame.to_csv(tmp_path / "trial.csv", index=False)
    return gaps.gap_table(tmp_path / "trial.csv", "response", **options)


def test_the_middle_third_is_left_out_with_its_targets_and_the_training_rows_set_the_scale(frame, tmp_path):
    split = split_of(frame, tmp_path, column="Dose")
    gap = split.ood["gap"][:, 0]
    known = torch.cat([split.x_train, split.x_test])[:, 0]
    assert (len(gap), int((known < gap.min()).sum()), int((known > gap.max()).sum())) == (40, 40, 40)
    torch.testing.assert_close(split.ood_targets["gap"], gap)
    assert split.x_train.mean(0).abs().max() < 1e-12 < split.x_test.mean(0).abs().max()
    assert (split.columns, split.dimension, len(split.x_train)) == (["dose", "grade"], 5, 53)


def test_equal_values_stay_together_and_a_copied_row_counts_once(frame, tmp_path):
    split = split_of(pd.concat([frame, frame[:50]]), tmp_path, column="grade")
    assert len(split.ood["gap"][:, 2].unique()) == 1 and len(split.x_train[:, 2].unique()) == 4
    assert len(split.ood["gap"]) + len(split.x_train) + len(split.x_test) == 120


def test_a_table_as_people_save_it_gives_the_same_split(frame, tmp_path):
    clean = split_of(frame, tmp_path)
    (tmp_path / "trial.csv").write_text(
        "Trial\n\n" + frame.to_csv(index=False, sep=";", decimal=","), encoding="utf-16"
    )
    torch.testing.assert_close(gaps.gap_table(tmp_path / "trial.csv", "RESPONSE").x_train, clean.x_train)


def test_what_cannot_be_split_is_named(frame, tmp_path):
    for column in ("flag", "site", "absent"):
        with pytest.raises(bo.InputError, match=f"column={column} must name.*'dose', 'grade'"):
            split_of(frame, tmp_path, column=column)
    with pytest.raises(bo.InputError, match="no column to split"):
        split_of(frame[:20], tmp_path)
    with pytest.raises(bo.InputError, match="response"):
        split_of(frame.assign(response=frame["site"]), tmp_path)
    holed = split_of(frame.assign(dose=frame["dose"].mask(frame.index < 3)), tmp_path)
    assert "3 row(s) with a missing number" in holed.provenance.notes[-1]


def test_a_uci_table_is_fetched_and_checked(tmp_path, monkeypatch, request):
    with pytest.raises(DataUnavailableError, match=r"power-plant\.txt is missing"):
        gaps.uci(tmp_path, "power")
    monkeypatch.setattr(uci_tables, "MIRROR", request.getfixturevalue("web")("").mirrors[0])
    file = tmp_path / "web/power-plant/data/data.txt"
    file.parent.mkdir(parents=True)
    np.savetxt(file, np.random.default_rng(0).normal(size=(60, 5)))
    with pytest.raises(DataUnavailableError, match="wrong checksum"):
        gaps.uci(tmp_path, "power")
    monkeypatch.setitem(
        uci_tables.UCI, "power", uci_tables.UCI["power"]._replace(md5=hashlib.md5(file.read_bytes()).hexdigest())
    )
    assert gaps.uci(tmp_path, "power", "humidity").ood["gap"].shape == (20, 4)
    (tmp_path / "uci/power-plant.txt").write_text("1 2 3\n", encoding="utf-8")
    with pytest.raises(bo.InputError, match="5 finite numbers in each row"):
        gaps.uci(tmp_path, "power")


def test_ood_targets_must_fit_their_set():
    with pytest.raises(bo.InputError, match="with 2 points"):
        bo.Dataset("tiny", [0, 1], [0, 1], [0], [0], {"far": [5]}, ood_targets={"far": [1, 2]})
