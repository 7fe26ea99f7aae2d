"""Detectors of format version 1. They have no guards and no reference rows, and give the scores that they gave."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.detection.calibration.conformal import Calibration
from pipeline.detection.prediction import Predictor
from pipeline.detection.reading import Reading
from pipeline.detection.representations.table.guards import odd_cells
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.mahalanobis import Mahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.scorer import FitReport, Scorer
from pipeline.detection.scorers.uncertainty import PosteriorScorer
from pipeline.detection.stored.format import Parts
from pipeline.inference.mcmc.convergence import Limits, judge_chains
from pipeline.inference.method_specs import UnsavedMethod
from pipeline.inputs.tables.declared_bounds import faults_of
from pipeline.inputs.tables.schema import Schema
from pipeline.inputs.tables.spelled_numbers import FLAG
from pipeline.models.specs import model_from_spec
from pipeline.support.text import MISSING

_MODEL_NAMES = {"mlp": "MLP", "rbf_network": "RBFNetwork"}


def _posteriors(fit: Tensors, about: dict[str, Any]) -> list[tuple[Tensors, dict[str, Any]]]:
    if about["kind"] == "laplace":
        return [(fit, about["header"] | {"posterior": "rgpr" if "taps" in about["header"] else "laplace"})]
    judged = (asdict(judge_chains(*found[:4], Limits())) for found in about["diagnostics"])  # type: ignore[call-arg]
    pairs = zip(fit["weights"], judged, strict=True)
    return [({"weights": weights}, {"posterior": "sampled", "diagnostics": own}) for weights, own in pairs]


def _scorer(fit: Tensors, header: dict[str, Any], own_model: Any) -> Scorer:
    about, spec, settings = from_json_tensor(fit["about"]), header["model"], dict(header["settings"])
    kind, neighbours = about["kind"], settings.pop("neighbours")
    if kind in ("knn", "mahalanobis"):
        return (NearestNeighbours(neighbours) if kind == "knn" else Mahalanobis()).with_state(fit)
    spec = {"arguments": None} | spec | {"name": _MODEL_NAMES.get(spec["name"], spec["name"])}
    model = model_from_spec(spec, own_model)
    if kind in ("exact", "inducing"):
        added = {"header": json_tensor(about | {"posterior": kind}), "how": json_tensor(about["hyperparameters"])}
        return GPScorer(model, **settings).with_state(fit | added)
    state: Tensors = {}
    for index, (tensors, own) in enumerate(_posteriors(fit, about)):
        state |= prefixed(str(index), tensors | {"header": json_tensor(about | {"base": "laplace"} | own)})
    return PosteriorScorer(model, settings["noise_variance"], inference=UnsavedMethod()).with_state(state)


def _schema(columns: list[dict[str, Any]]) -> Schema:
    # Only a column of 0 and 1 has the variance m(1 − m) at the mean m.
    units = {
        c["name"]: FLAG if math.isclose(c["scale"] ** 2, c["centre"] * (1 - c["centre"])) else ""
        for c in columns
        if "scale" in c
    }
    spelled = {label for c in columns for label in c.get("categories", ()) if label.lower() in MISSING}
    return Schema([column["name"] for column in columns], units, not_missing=sorted(spelled))


def _encoder_state(header: dict[str, Any]) -> dict[str, Any]:
    """No ranges were stored. A constant's is known, and three standard deviations stand for the others in reasons."""
    for column in header["encoder"]["columns"]:
        if "scale" in column:
            centre, scale = column["centre"], column["scale"]
            low, high = centre - 3 * scale, centre + 3 * scale
            column |= {"low": low, "high": high, "usual": (low, high), "slack": scale or 1e-6 * abs(centre) or 1e-300}
    return header["encoder"] | {"scaling": header["scaling"], "largest": 1e6, "least_length": 0}


@dataclass
class MarkedRows(TableRows):
    """Each gap's marker lies beside its column, and unfamiliar cells raise one more feature by `distance`."""

    stable_name = "table, version 1"

    distance: float = 0.0

    def read(self, inputs: pd.DataFrame) -> Reading:
        encoder, cells = self.encoder, self.encoder.cells(inputs)
        order, gap = [], sum(column.width for column in encoder.columns)
        for start, column in zip(encoder.starts, encoder.columns, strict=True):
            order += [*range(start, start + column.width), *[gap] * column.has_gaps]
            gap += column.has_gaps
        mark = self.distance * torch.from_numpy(odd_cells(encoder, cells)[0].sum(1, keepdims=True)).sqrt()
        return Reading(
            torch.cat([encoder.features(cells)[:, order], mark], 1), rows=inputs, faults=faults_of(inputs, {})
        )


@dataclass
class MarkedScorer(Scorer):
    """The fitted scorer `inner` sees the last feature for its score, and not for its prediction."""

    stable_name = "version 1"

    inner: Scorer

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        return {}

    def score(self, features: Tensor) -> Tensor:
        return self.inner.score(features)

    def outputs(self, features: Tensor) -> tuple[Tensor | None, Tensor]:
        outputs, scores = self.inner.outputs(torch.nn.functional.pad(features[:, :-1], (0, 1)))
        marked = features[:, -1] > 0
        return outputs, scores.masked_scatter(marked, self.score(features[marked])) if marked.any() else scores

    def report(self) -> FitReport:
        return self.inner.report()


def first_parts(tensors: Tensors, header: dict[str, Any], own_model: Any) -> Parts:
    columns = header["encoder"]["columns"]
    state = {"about": json_tensor(_encoder_state(header)), "reference": torch.empty(0, len(columns)).double()}
    table = MarkedRows(_schema(columns), header["scaling"], header["encoder"]["distance"])
    scorer = _scorer(section("fit", tensors), header, own_model)
    return {
        "representation": table.with_state(state),
        "scorer": MarkedScorer(scorer),
        "predictor": Predictor(**header["targets"]),
        "calibration": Calibration.stored(tensors["calibration"].numpy()),
        "false_alarm_rate": header["false_alarm_rate"],
        "options": {"model": scorer.restored(scorer.settings(), None)},
    }
