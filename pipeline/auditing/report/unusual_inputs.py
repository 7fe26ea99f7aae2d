"""The gallery: unusual inputs, each with its score, where it is unusual, its nearest ordinary one, and a next step."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from torch.nn.functional import normalize

from pipeline.auditing.comparison import Outcome
from pipeline.auditing.report.near_duplicates import are_pictures
from pipeline.core.tensors import random_rows
from pipeline.core.types import GALLERY, StageResult
from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Examples
from pipeline.detection.locating import enlarged, scored_passages
from pipeline.detection.scorers.network_views import NetworkViews
from pipeline.inputs.tables.copies import first_rows
from pipeline.plots.overlays import overlay
from pipeline.support.text import write_csv

FILE = "unusual_inputs.csv"
_LISTED = 100
_SHOWN = 6
_SHOWN_OF_OOD = 3
_NEIGHBOURS = 3
_FOLDS = 3
_THUMBNAIL = 320, 320
_FAR_OUT = "Check it first: it lies far beyond the rest. If it is faulty, take it out of your data and audit again."
_AT_THE_EDGE = "Check it. If it is faulty, take it out and audit again. If it is fine, add more like it."
_FLAGGED = "It is flagged, as it should be. Check that what is marked is what you would object to."
_MISSED = "It is missed. If its nearest ordinary input has the same fault, take that out; else try another encoder."


@dataclass(frozen=True)
class _Cards:
    """Makes the gallery's entries for rows of what the audit has read, `known`."""

    known: Any

    def _picture(self, row: int, grid: Any = None) -> str:
        picture = ImageOps.contain(self.known.items[row].content(), _THUMBNAIL)
        return _address(picture if grid is None else overlay(picture, enlarged(grid, picture.size)))

    def _where(self, row: int, detector: Detector) -> dict[str, str]:
        if not are_pictures(self.known.items):
            [passages] = scored_passages(detector, [self.known.items[row]])
            return {"passage": max(passages, key=lambda passage: passage.score).text} if len(passages) > 1 else {}
        if detector.map_scorer is None:
            return {}
        return {"map": self._picture(row, next(detector.map_scorer.patch_scores(self.known.read([row]))))}

    def _shown(self, row: int) -> dict[str, str]:
        if not self.known.items:
            return {"name": f"input {self.known.places[row]}"}
        item = self.known.items[row]
        content = {"picture": self._picture(row)} if are_pictures(self.known.items) else {"text": item.excerpt}
        return {"name": item.name} | content

    def card(self, row: int, nearest: int, detector: Detector, score: str, step: str) -> dict[str, Any]:
        where = self._where(row, detector) if self.known.items else {}
        return {"input": self._shown(row) | where, "nearest": self._shown(nearest), "score": score, "step": step}


def _address(picture: Image.Image) -> str:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"


def _scored_by_others(examples: Examples, rows: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, list[Detector]]:
    """For each of the `rows`, its score from a fit of the default that lacks its group, and that fit."""
    known: Any = examples.representation
    alone = replace(examples, x=rows, y=None, declared=None)
    twin = alone.training(alone.rows).detector(NetworkViews()).scorer.twin()
    assert twin is not None
    folds = random_rows(groups.max() + 1, groups.max() + 1, examples.seed).numpy()[groups] % _FOLDS
    scores = np.empty(len(rows))
    fits = {}
    for fold in np.unique(folds):
        fit: Any = alone.training(np.flatnonzero(folds != fold)).detector(twin)
        fits[fold] = replace(fit, representation=fit.representation.network)
        scores[folds == fold] = fits[fold].evidence(known.read(rows[folds == fold])).raw_scores
    return scores, [fits[fold] for fold in folds]


def _nearest(known: Any, rows: np.ndarray, among: np.ndarray, is_excluded: Any = False) -> np.ndarray:
    """For each of the `rows`, a few of those `among`, the most like it first."""
    directions, others = (normalize(known.reading.features[places]).numpy() for places in (rows, among))
    return among[np.argsort(np.where(is_excluded, 2, -directions @ others.T), kind="stable")[:, :_NEIGHBOURS]]


def _of_ordinary(examples: Examples) -> tuple[dict[str, Any], pd.DataFrame]:
    """Twins count once, so that they cannot vouch for each other."""
    known: Any = examples.representation
    grouping = examples.grouping
    first = first_rows(grouping.labels if grouping.are_near_duplicates else known.copy_groups(examples.x))
    rows = examples.x[first]
    groups = pd.factorize(grouping.blocks()[first])[0]
    if groups.max() + 1 < _FOLDS:
        groups = np.arange(len(rows))
    scores, fits = _scored_by_others(examples, rows, groups)
    highest = np.argsort(-scores, kind="stable")[:_LISTED]
    nearest = _nearest(known, rows[highest], rows, groups[highest, None] == groups)
    usual, high = np.quantile(scores, [0.5, 0.95])
    cards = []
    # A group shows its highest alone.
    shown = np.flatnonzero(~pd.Series(groups[highest]).duplicated())[:_SHOWN]
    for place, neighbours in zip(highest[shown], nearest[shown], strict=True):
        step = _FAR_OUT if scores[place] > 2 * high else _AT_THE_EDGE
        cards.append(_Cards(known).card(rows[place], neighbours[0], fits[place], f"{scores[place]:.1f}", step))
    caption = (
        "A fault among your ordinary inputs teaches the detector that its kind is ordinary. Each was scored by a fit "
        f"of the default without it: half score under {usual:.1f}, and 95 in 100 under {high:.1f}. {FILE} lists the "
        f"{len(highest)} highest."
    )
    names = [known.names_at(line) for line in np.c_[rows[highest], nearest]]
    frame = pd.DataFrame(names, columns=["input", "nearest", "second nearest", "third nearest"][: len(names[0])])
    part = {"heading": "The most unusual of your ordinary inputs", "caption": caption, "cards": cards}
    return part, frame.assign(score=scores[highest])


def _of_ood(outcome: Outcome, name: str) -> dict[str, Any]:
    """At even steps through the scores, so that they are no pick of the best."""
    bench, detector = outcome.bench, outcome.detector
    known: Any = bench.examples.representation
    rows = np.asarray(bench.splits.ood[name]["report"])
    scores = detector.calibration.scores_of(detector.evidence(known.read(rows)))
    steps = (np.arange(_SHOWN_OF_OOD) + 0.5) / _SHOWN_OF_OOD
    shown = np.argsort(-scores, kind="stable")[np.unique((steps * len(rows)).astype(int))]
    nearest = _nearest(known, rows[shown], bench.examples.x[bench.splits.rows["train"]])
    threshold = detector.calibration.threshold(detector.false_alarm_rate)
    cards = []
    for place, neighbours in zip(shown, nearest, strict=True):
        step = _FLAGGED if scores[place] > threshold else _MISSED
        cards.append(_Cards(known).card(rows[place], neighbours[0], detector, f"{scores[place]:.3g}", step))
    caption = f"A high, a middling and a low score of the saved detector, which flags above {threshold:.3g}."
    return {"heading": f"Your OOD examples: {name}", "caption": caption, "cards": cards}


def _write_gallery(parts: Sequence[dict[str, Any]], path: Path) -> None:
    path.write_text(json.dumps(parts), encoding="utf-8")


def unusual_inputs(outcome: Outcome, real_sets: Sequence[str]) -> StageResult:
    """Of the ordinary inputs, and of the first of the OOD sets that the user has given."""
    ordinary, frame = _of_ordinary(outcome.bench.examples)
    parts = [ordinary, *(_of_ood(outcome, name) for name in real_sets[:1])]
    files = {FILE: partial(write_csv, frame), GALLERY: partial(_write_gallery, parts)}
    return StageResult(files=dict(files), private=list(files))
