"""Show the sets of near-duplicates that an audit has held out whole."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import ImageOps

from pipeline.core.types import Listing, Picture, StageResult
from pipeline.detection.calibration.grouping import Grouping
from pipeline.inputs.pictures.picture import Picture as UsersPicture
from pipeline.plots.thumbnails import picture_rows
from pipeline.support.text import write_csv

FILE = "near_duplicates.csv"
_SHOWN = 4
_THUMBNAIL = 192, 192
_HEADINGS = ["first", "second", "third", "fourth"]
_CAPTION = f"Some sets of near-duplicates, one in each row. {FILE} lists them all."


def are_pictures(items: Sequence[Any]) -> bool:
    return bool(items) and isinstance(items[0], UsersPicture)


def _figure(rows: list[list[Any]]) -> Picture:
    cells = [[(np.asarray(ImageOps.contain(item.content(), _THUMBNAIL)), item.name) for item in row] for row in rows]
    return Picture(picture_rows(cells, _HEADINGS[: len(rows[0])]), _CAPTION)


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
        result.figures["near_duplicates"] = _figure(pictures)
    else:
        # A set of two has an empty third cell.
        cells = [[len(members), *(str(names[row]) for row in members[:3]), ""][:4] for members in shown]
        listing = pd.DataFrame(cells, columns=["size", *_HEADINGS[:3]])
        result.listings["near_duplicates"] = Listing(_CAPTION, listing, is_private=True)
    return result
