"""The most unusual of a table's ordinary rows."""

from functools import partial

import numpy as np
import pandas as pd

from pipeline.core.types import Listing, StageResult
from pipeline.detection.calibration.splitting import thinned
from pipeline.detection.fitting import Examples
from pipeline.detection.scorers.scorer import Scorer
from pipeline.support.text import write_csv

FILE = "suspect_rows.csv"
_MOST_SEARCHED = 50_000
_MOST_LISTED = 100
_SHOWN = 5


def _ranked(examples: Examples, scorer: Scorer, rate: float) -> pd.DataFrame:
    rows = thinned(examples.rows, _MOST_SEARCHED, examples.seed)
    x = examples.x.iloc[rows]
    detector = examples.training(rows, with_targets=False).detector(scorer)
    table = detector.representation
    detector, evidence = detector.calibrated(table.readings(x), rate)
    scores = detector.calibration.scores_of(evidence, is_among_them=True)
    count = min(_MOST_LISTED, int(np.ceil(rate * len(rows))))
    highest = np.argsort(-scores, kind="stable")[:count]
    reasons = table.explainer().reasons(table.read(x.iloc[highest]), np.arange(count), np.ones(count, bool))
    words = [reason.words for reason in reasons]
    return pd.DataFrame({"row": x.index[highest], "score": scores[highest], "reason": words})


def suspect_rows(examples: Examples, scorer: Scorer, rate: float) -> StageResult:
    """The share `rate` of the rows that the default `scorer` ranks highest, each against all the others."""
    suspects = _ranked(examples, scorer, rate)
    shown = suspects[["row", "reason"]].head(_SHOWN)
    return StageResult(
        summary=f"Faults among the training rows teach the detector that they are ordinary. {FILE} lists the "
        f"{len(suspects)} most unusual rows, to check by eye.",
        listings={"suspect_rows": Listing("The most unusual of your ordinary rows.", shown, is_private=True)},
        files={FILE: partial(write_csv, suspects)},
        private=[FILE],
    )
