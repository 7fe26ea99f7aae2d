"""Lines of text go through an audit, `save`, `score` and `drift`, by a representation from `tests/outside`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from tests.outside.letters import Letters

AUDIT = ["experiment=audit", "dataset=inputs", "dataset.path=known.txt", "dataset.ood_path=other.txt"]
AUDIT += ["dataset.representation._target_=tests.outside.letters.Letters", "budget=smoke", "stage.resamples=20"]


def lines(count, letters, seed, file=None):
    random = np.random.default_rng(seed)
    made = ["".join(random.choice(list(letters), 40)) for _ in range(count)]
    if file:
        Path(file).write_text("\n".join(made), encoding="utf-8")
    return made


def test_from_an_audit_to_scores_reasons_and_drift(run, cli, monkeypatch):
    known, _ = lines(300, "aaabbcdef", 0, "known.txt"), lines(60, "cdefffxyz", 1, "other.txt")
    read, seen = Letters.read, []
    monkeypatch.setattr(Letters, "read", lambda self, inputs: seen.extend(inputs) or read(self, inputs))
    result = run(*AUDIT)
    aurocs = result.metrics.query("metric == 'auroc'")["value"]
    assert (len(aurocs), aurocs.min() > 0.9) == (10, True)
    # Nine methods, and each line was read once.
    assert len(seen) == len(set(seen)) == 360
    assert "--import tests.outside.letters" in result.record.summary

    bo.load_detector(result.folder).save("saved")
    detector = bo.load_detector("saved")
    same, odd = lines(200, "aaabbcdef", 2, "same.txt"), lines(30, "cdefffxyz", 3, "odd.txt")
    assert detector.assess(same)["flag"].mean() < 0.15
    assert detector.assess(odd)["flag"].all()
    named = [
        known[int(place)] for reason in detector.explain(["f" * 40]) for place in reason.split("inputs ")[1].split(",")
    ]
    assert min(line.count("f") for line in named) > np.mean([line.count("f") for line in known])

    assert cli("score", "saved", "odd.txt", "--explain", "--out", "scores.csv")[0] == 0
    expected = detector.assess(odd).assign(reason=detector.explain(odd))
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), expected)
    assert cli("drift", "saved", "same.txt")[1].startswith("No drift found in 200 rows")
    assert "Changed: " in cli("drift", "saved", "odd.txt")[1]
    assert "no effect" in cli("score", "saved", "odd.txt", "--keep", "id")[1]
    assert "absent.txt does not exist" in cli("score", "saved", "absent.txt")[1]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("dataset.ood_path=absent.txt", "absent.txt does not exist"),
        ("dataset.representation._target_=pipeline.MLP", "must be a Representation"),
    ],
)
def test_bad_input_is_named(run, word, message):
    lines(50, "ab", 0, "known.txt"), lines(50, "ab", 1, "other.txt")
    with pytest.raises(bo.InputError, match=message):
        run(*AUDIT, word)
