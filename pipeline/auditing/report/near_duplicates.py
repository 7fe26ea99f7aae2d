"""Show the sets of near-duplicates that an audit has held out whole."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pipeline.auditing.report.unusual_inputs import are_pictures, gallery
from pipeline.core.types import Listing, StageResult
from pipeline.detection.calibration.grouping import Grouping
from pipeline.support.text import write_csv

FILE = "near_duplicates.csv"
_SHOWN = 4
_HEADINGS = ["first", "second", "third", "fourth"]
_CAPTION = f"Some sets of near-duplicates, one in each row. {FILE} lists them all."


def near_duplicates(grouping: Grouping, names: Sequence[Any], items: Sequence[Any] = ()) -> StageResult:
    """Each input has one of the `names`. Pictures and texts are also given as `items`."""
    if not grouping.are_near_duplicates:
        return StageResult()
    rows = np.flatnonzero(grouping.sizes[grouping.labels] > 1)
    sets = pd.factorize(grouping.labels[rows])[0] + 1
    frame = pd.DataFrame({"set": sets, "input": [names[row] for row in rows.tolist()]})
    frame = frame.sort_values("set", kind="stable")
    result = StageResult(files={FILE: partial(write_csv, frame)}, private=[FILE])
    sizes = np.bincount(sets)
    large_sets = np.flatnonzero(sizes >= min(len(_HEADINGS), np.median(sizes[1:])))
    step = max(1, len(large_sets) // _SHOWN)
    shown = [rows[sets == number] for number in large_sets[::step][:_SHOWN]]
    if are_pictures(items):
        width = min(len(_HEADINGS), *map(len, shown))
        pictures = [[items[row] for row in members[:width]] for members in shown]
        result.figures["near_duplicates"] = gallery(pictures, _HEADINGS[:width], _CAPTION, frames_first=False)
    else:
        # A set of two has an empty third cell.
        cells = [[len(members), *(str(names[row]) for row in members[:3]), ""][:4] for members in shown]
        listing = pd.DataFrame(cells, columns=["size", *_HEADINGS[:3]])
        result.listings["near_duplicates"] = Listing(_CAPTION, listing, is_private=True)
    return result
