"""Detectors of format version 1. They give the scores that they gave, and are saved again as they were."""

import copy
import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.datasets.schema import Schema
from pipeline.datasets.spelled_numbers import FLAG
from pipeline.detection.calibration import Calibration, Evidence
from pipeline.detection.detector import Detector
from pipeline.detection.encoding import Encoder
from pipeline.detection.guards import Alarms, odd_cells
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.mahalanobis import Mahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.scorer import Scorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.detection.targets import TargetCoding
from pipeline.inference.mcmc.convergence import Limits, judge_chains
from pipeline.models.specs import model_from_spec
from pipeline.support.text import MISSING

_MODEL_NAMES = {"mlp": "MLP", "rbf_network": "RBFNetwork"}


def _posteriors(fit: Tensors, about: dict[str, Any]) -> list[tuple[Tensors, dict[str, Any]]]:
    if about["kind"] == "laplace":
        return [(fit, about["header"] | {"posterior": "rgpr" if "taps" in about["header"] else "laplace"})]
    return [
        (
            {"weights": weights},
            {
                "posterior": "sampled",
                "diagnostics": asdict(judge_chains(found[0], found[1], found[2], found[3], Limits())),
            },
        )
        for weights, found in zip(fit["weights"], about["diagnostics"], strict=True)
    ]


def _scorer(fit: Tensors, header: dict[str, Any], own_model: Any) -> Scorer:
    about, spec, settings = from_json_tensor(fit["about"]), header["model"], dict(header["settings"])
    kind, neighbours = about["kind"], settings.pop("neighbours")
    if kind in ("knn", "mahalanobis"):
        return (NearestNeighbours(neighbours) if kind == "knn" else Mahalanobis()).with_state(fit)
    model = model_from_spec(
        {"arguments": None} | spec | {"name": _MODEL_NAMES.get(spec["name"], spec["name"])}, own_model
    )
    if kind in ("exact", "inducing"):
        added = {"header": json_tensor(about | {"posterior": kind}), "how": json_tensor(about["hyperparameters"])}
        return GPScorer(model, **settings).with_state(fit | added)
    state: Tensors = {}
    for index, (tensors, own) in enumerate(_posteriors(fit, about)):
        state |= prefixed(str(index), tensors | {"header": json_tensor(about | {"base": "laplace"} | own)})
    return PosteriorScorer(model, settings["noise_variance"]).with_state(state)


def _schema(columns: list[dict[str, Any]]) -> Schema:
    # Only a column of 0 and 1 has the variance m(1 − m) at the mean m.
    units = {
        c["name"]: FLAG if math.isclose(c["scale"] ** 2, c["centre"] * (1 - c["centre"])) else ""
        for c in columns
        if "scale" in c
    }
    spelled = {label for c in columns for label in c.get("categories", ()) if label.lower() in MISSING}
    return Schema([column["name"] for column in columns], units, not_missing=sorted(spelled))


def _encoder(header: dict[str, Any]) -> Encoder:
    """No ranges were stored. A constant's is known, and three standard deviations stand for the others in reasons."""
    for column in (columns := copy.deepcopy(header["encoder"]["columns"])):
        if "scale" in column:
            centre, scale = column["centre"], column["scale"]
            low, high = centre - 3 * scale, centre + 3 * scale
            column |= {"low": low, "high": high, "usual": (low, high), "slack": scale or 1e-6 * abs(centre) or 1e-300}
    return Encoder.from_state(header["encoder"] | {"columns": columns, "scaling": header["scaling"], "largest": 1e6})


@dataclass(frozen=True)
class Version1Detector(Detector):
    """It has no guards and no reference rows.

    Its scorer saw each gap's marker beside its column, and one more feature that unfamiliar cells raise.
    """

    stored: Any = field(default=None, repr=False)

    def _look(self, cells: np.ndarray) -> tuple[Tensor | None, Evidence]:
        order, gap = [], sum(column.width for column in self.encoder.columns)
        for start, column in zip(self.encoder.starts, self.encoder.columns, strict=True):
            order += [*range(start, start + column.width), *[gap] * column.has_gaps]
            gap += column.has_gaps
        features = torch.nn.functional.pad(self.encoder.features(cells)[:, order], (0, 1))
        outputs, scores = self.scorer.outputs(features)
        unfamiliar = torch.from_numpy(odd_cells(self.encoder, cells)[0].sum(1))
        if (marked := unfamiliar > 0).any():
            features[:, -1] = self.stored[1]["encoder"]["distance"] * unfamiliar.sqrt()
            scores = scores.masked_scatter(marked, self.scorer.score(features[marked]))
        return outputs, Evidence(scores.numpy(), *Alarms.none(len(cells)))

    def _stored(self) -> tuple[Tensors, dict[str, Any], int]:
        return self.stored[0], self.stored[1], 1

    @classmethod
    def from_stored(cls, tensors: Tensors, header: dict[str, Any], own_model: Any) -> Detector:
        encoder = _encoder(header)
        return cls(
            _schema(header["encoder"]["columns"]),
            encoder,
            TargetCoding(**header["targets"]),
            _scorer(section("fit", tensors), header, own_model),
            np.empty((0, len(encoder.columns))),
            0.0,
            Calibration.stored(tensors["calibration"].numpy()),
            header["false_alarm_rate"],
            (tensors, header),
        )
