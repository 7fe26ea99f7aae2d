"""The most unusual of a user's ordinary inputs, each beside those that are most like it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import ImageOps
from torch.nn.functional import normalize

from pipeline.core.types import Listing, Picture, StageResult
from pipeline.detection.fitting import Examples
from pipeline.detection.scorers.network_views import NetworkViews
from pipeline.inputs.pictures.picture import Picture as UsersPicture
from pipeline.inputs.tables.copies import first_rows
from pipeline.plots.thumbnails import picture_rows
from pipeline.support.text import write_csv

FILE = "unusual_inputs.csv"
_LISTED = 100
_SHOWN = 6
_NEIGHBOURS = 3
_THUMBNAIL = 192, 192
_CAPTION = "The most unusual of your ordinary inputs, each beside those that are most like it."


def are_pictures(items: Sequence[Any]) -> bool:
    return bool(items) and isinstance(items[0], UsersPicture)


def gallery(rows: list[list[Any]], headings: Sequence[str], caption: str, *, frames_first: bool = True) -> Picture:
    cells = [[(np.asarray(ImageOps.contain(item.content(), _THUMBNAIL)), item.name) for item in row] for row in rows]
    return Picture(picture_rows(cells, headings, frames_first=frames_first), caption)


def unusual_inputs(examples: Examples) -> StageResult:
    """The default scorer ranks each against all others. Twins count once, so that they cannot vouch for each other."""
    known: Any = examples.representation
    twins = examples.grouping.labels if examples.grouping.are_near_duplicates else known.copy_groups(examples.x)
    rows = examples.x[first_rows(twins)]
    reading = known.read(rows)
    scores = NetworkViews().fit(reading, None, examples.seed).score(reading).numpy()
    highest = np.argsort(-scores, kind="stable")[:_LISTED]
    directions = normalize(reading.features)
    likeness = directions[highest] @ directions.T
    likeness[np.arange(len(highest)), highest] = -2
    # Each line has an unusual input, and then its neighbours.
    lines = rows[np.c_[highest, likeness.topk(_NEIGHBOURS).indices.numpy()]]
    names = [known.names_at(line) for line in lines]
    frame = pd.DataFrame(names, columns=["input", "nearest", "second nearest", "third nearest"])
    result = StageResult(
        files={FILE: partial(write_csv, frame.assign(score=scores[highest]))},
        private=[FILE],
        summary=f"Faults among your ordinary inputs teach the detector that they are ordinary. {FILE} lists the "
        f"{len(frame)} most unusual, to check by eye.",
    )
    if are_pictures(known.items):
        shown = [known.items_at(line) for line in lines[:_SHOWN]]
        result.figures["unusual_inputs"] = gallery(shown, ["unusual", "nearest", "second", "third"], _CAPTION)
    else:
        result.listings["unusual_inputs"] = Listing(_CAPTION, frame.iloc[:_SHOWN, :3], is_private=True)
    return result
