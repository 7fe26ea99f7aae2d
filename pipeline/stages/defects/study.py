"""The default for pictures against its parts and its rivals, on tiles that no fit has seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, maximum_filter
from sklearn.metrics import roc_auc_score
from torch import Tensor

from pipeline.analysis.metrics import ood_metrics
from pipeline.analysis.quantities import AUROC, FALSE_ALARM_RATE, FLAGGED, LEAD
from pipeline.core.types import Metric, Picture, Quantity, StageResult, Table
from pipeline.datasets.tiles import KINDS, Photograph, Tiles
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.network_examples import ForEachInput
from pipeline.detection.estimators.network_fitting import Fitting
from pipeline.detection.locating import enlarged
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.scorers.network_views import PATCHES, WHOLE
from pipeline.detection.scorers.on_blocks import MOST_ROWS
from pipeline.detection.scorers.presets import network_scorer
from pipeline.detection.scorers.scorer import Scorer
from pipeline.encoders.hub import locate
from pipeline.plots.overlays import add_colour_bar, overlay
from pipeline.plots.thumbnails import picture_rows
from pipeline.plots.undrawn import are_drawn
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled
from pipeline.support.progress import progress

_PIXEL_AUROC = Quantity("pixel_auroc", "AUROC of pixels")
_PEAK = Quantity("peak_on_defect", "peaks within a patch of the defect", is_percentage=True)
_GP_GAIN = Quantity("gain_of_gp", "the GP on patches, less this")
_DEFAULT = "views"
_OURS = {_DEFAULT: "the default", PATCHES: "its GP on patches", WHOLE: "its views of the whole picture"}
_ALL = "all"
# Maps and masks are compared at this size, as in PatchCore's paper. Every fourth row and column of it counts.
_SIZE = 224, 224
_STRIDE = 4
# The sd, in pixels, of the blur that PatchCore gives its maps. All methods' maps get it for the pixels' AUROC.
_BLUR = 4


def _is_on_defect(grid: Tensor, mask: np.ndarray) -> bool:
    """Whether the map's peak is within a patch's height and width of a defective pixel."""
    values = enlarged(grid, mask.shape[::-1])
    reach = [2 * round(pixels / patches) + 1 for pixels, patches in zip(mask.shape, grid.shape, strict=True)]
    return bool(maximum_filter(mask, reach).flat[values.argmax()])


def _map_rows(grids: list[Tensor], photographs: Sequence[Photograph], kinds: dict[str, np.ndarray]) -> list[Metric]:
    """Each of the `kinds` marks its defective photographs. Pixels are those of these, and of the good ones."""
    masks = [photograph.mask() for photograph in photographs]
    is_good = np.array([not mask.any() for mask in masks])
    hits = np.array([mask.any() and _is_on_defect(grid, mask) for grid, mask in zip(grids, masks, strict=True)])
    truths = np.array([Image.fromarray(mask).resize(_SIZE) for mask in masks])[:, ::_STRIDE, ::_STRIDE]
    values = np.array([gaussian_filter(enlarged(grid, _SIZE), _BLUR)[::_STRIDE, ::_STRIDE] for grid in grids])
    metrics = []
    for kind, is_of_kind in kinds.items():
        counted = is_of_kind | is_good
        metrics.append(_PIXEL_AUROC.of(roc_auc_score(truths[counted].ravel(), values[counted].ravel()), ood_set=kind))
        metrics.append(_PEAK.of(hits[is_of_kind].mean(), ood_set=kind))
    return metrics


def _kinds(tested: Sequence[Photograph]) -> dict[str, np.ndarray]:
    """Which photographs have any defect, and which have each kind."""
    names = np.array([photograph.kind for photograph in tested])
    return {_ALL: np.isin(names, KINDS)} | {kind: names == kind for kind in KINDS if kind in names}


def _measured(scorer: Any, reading: Any, tested: Sequence[Photograph]) -> tuple[list[Metric], list[Tensor]]:
    """With its maps, if it has any."""
    kinds = _kinds(tested)
    scores = scorer.score(scorer.takes(reading)).numpy()
    good = scores[~kinds[_ALL]]
    metrics = [
        AUROC.of(ood_metrics(good, scores[is_of_kind]).auroc, ood_set=kind) for kind, is_of_kind in kinds.items()
    ]
    grids = list(scorer.patch_scores(reading)) if scorer.has_patches else []
    return metrics + (_map_rows(grids, tested, kinds) if grids else []), grids


def _flag_rows(detector: Detector, reading: Any, tested: Sequence[Photograph]) -> list[Metric]:
    kinds = _kinds(tested)
    flags = detector.calibration.flags(detector.evidence(reading), detector.false_alarm_rate)
    flagged = [FLAGGED.of(flags[is_of_kind].mean(), ood_set=kind) for kind, is_of_kind in kinds.items()]
    return [FALSE_ALARM_RATE.of(flags[~kinds[_ALL]].mean()), *flagged]


def _examples(grids: list[Tensor], tested: Sequence[Photograph]) -> Picture:
    """Of each kind, the photograph whose map has the median peak."""
    columns = {}
    for kind in dict.fromkeys(photograph.kind for photograph in tested):
        places = [place for place, photograph in enumerate(tested) if photograph.kind == kind]
        place = sorted(places, key=lambda place: float(grids[place].max()))[len(places) // 2]
        with Image.open(tested[place].path) as opened:
            picture = opened.convert("RGB").resize(_SIZE)
        mask = Image.fromarray(tested[place].mask()).resize(picture.size).convert("RGB")
        mapped = overlay(picture, enlarged(grids[place], picture.size))
        columns[kind] = [(np.asarray(each), "") for each in (picture, mapped, mask)]
    figure = picture_rows(list(zip(*columns.values(), strict=True)), list(columns))
    for ax, name in zip(figure.axes[:: len(columns)], ["photograph", "map", "true mask"], strict=True):
        ax.set_ylabel(name)
    add_colour_bar(figure)
    caption = "Of each kind, the photograph whose map has the median peak, made square. All maps share one scale."
    return Picture(figure, caption)


def _label(name: str, rival: Scorer) -> str:
    """Such as "PatchCore tuned", for `patchcore_tuned`."""
    return name.replace(rival.stable_name, rival.label or rival.stable_name).replace("_", " ")


def defects(context: Context, encoder: str, false_alarm_rate: float, rivals: dict[str, Scorer]) -> StageResult:
    """Ours are fitted as `NetworkDetector` fits them, with the tiles as groups. The `rivals` set no threshold."""
    data = context.load(Tiles)
    located = locate(encoder)
    context.provenance.hashes[f"encoder: {encoder}"] = located.revision
    pretrained = Pretrained.named(located).with_patches().cached_in(context.cache.folder)
    pretrained.tapped.network.to(context.device)
    tested = [*data.good, *data.defective]
    reading = pretrained.read([photograph.path for photograph in tested])
    train = [photograph.path for photograph in data.train]
    training_reading = pretrained.read(train)
    given = ForEachInput(groups=[photograph.tile for photograph in data.train])
    scorers = {name: network_scorer(name) for name in (*_OURS, "nearest_cosine")} | rivals

    result = StageResult()
    aurocs = {}
    for name in progress(scorers, "methods"):
        if name in rivals:
            scorer, flag_rows = rivals[name].fit(rivals[name].takes(training_reading), None, context.seed), []
        else:
            fitting = Fitting(scorers[name], "auto", "auto", false_alarm_rate, MOST_ROWS, context.seed)
            detector = fitting.on_encoder(pretrained, train, None, given)
            scorer, flag_rows = detector.scorer, _flag_rows(detector, reading, tested)
        metrics, grids = _measured(scorer, reading, tested)
        metrics += flag_rows
        aurocs[name] = next(row.value for row in metrics if row.measures(AUROC))
        if name == _DEFAULT and are_drawn():
            result.figures["defects"] = _examples(grids, tested)
        result.metrics += [replace(row, model=name, is_detail=row.ood_set in KINDS) for row in metrics]
    for name, auroc in aurocs.items():
        leads = [LEAD.of(aurocs[_DEFAULT] - auroc), _GP_GAIN.of(aurocs[PATCHES] - auroc)]
        result.metrics += labelled(leads, model=name, is_detail=True)

    result.tables = {
        "defects": Table(
            "All defects against good photographs of other tiles than the training ones.",
            [AUROC, FLAGGED, FALSE_ALARM_RATE, _PIXEL_AUROC, _PEAK, LEAD, _GP_GAIN],
            ("model",),
            [_ALL],
        ),
        "by_kind": Table("AUROC of pictures, for each kind of defect.", [AUROC], ("model",)),
        "pixels_by_kind": Table("AUROC of pixels, for each kind of defect.", [_PIXEL_AUROC], ("model",)),
        "peaks_by_kind": Table("How often a map's peak is within a patch of the defect.", [_PEAK], ("model",)),
    }
    of_rivals = {name: _label(name, scorer) for name, scorer in rivals.items()}
    result.labels["model"] = _OURS | {"nearest_cosine": "nearest whole picture"} | of_rivals
    return result
