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
from pipeline.detection.reading import Alarms, TableReading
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
    posteriors = []
    for weights, measures in zip(fit["weights"], about["diagnostics"], strict=True):
        diagnostics = asdict(judge_chains(*measures[:4], Limits()))  # type: ignore[call-arg]
        posteriors.append(({"weights": weights}, {"posterior": "sampled", "diagnostics": diagnostics}))
    return posteriors


def _scorer(fit: Tensors, header: dict[str, Any], own_model: Any) -> Scorer:
    about = from_json_tensor(fit["about"])
    kind = about["kind"]
    settings = dict(header["settings"])
    neighbours = settings.pop("neighbours")
    if kind == "knn":
        return NearestNeighbours(neighbours).with_state(fit)
    if kind == "mahalanobis":
        return Mahalanobis().with_state(fit)
    spec = header["model"]
    spec = {"arguments": None} | spec | {"name": _MODEL_NAMES.get(spec["name"], spec["name"])}
    model = model_from_spec(spec, own_model)
    if kind in ("exact", "inducing"):
        added = {"header": json_tensor(about | {"posterior": kind}), "how": json_tensor(about["hyperparameters"])}
        return GPScorer(model, **settings).with_state(fit | added)
    state: Tensors = {}
    for index, (tensors, description) in enumerate(_posteriors(fit, about)):
        state |= prefixed(str(index), tensors | {"header": json_tensor(about | {"base": "laplace"} | description)})
    return PosteriorScorer(model, settings["noise_variance"], inference=UnsavedMethod()).with_state(state)


def _unit(column: dict[str, Any]) -> str:
    """Only a column of 0 and 1 has the variance m(1 − m) at the mean m."""
    return FLAG if math.isclose(column["scale"] ** 2, column["centre"] * (1 - column["centre"])) else ""


def _schema(columns: list[dict[str, Any]]) -> Schema:
    units = {column["name"]: _unit(column) for column in columns if "scale" in column}
    categories = {label for column in columns for label in column.get("categories", ())}
    not_missing = sorted(label for label in categories if label.lower() in MISSING)
    return Schema([column["name"] for column in columns], units, not_missing=not_missing)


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

    def read(self, inputs: pd.DataFrame) -> TableReading:
        encoder = self.encoder
        cells = encoder.cells(inputs)
        order: list[int] = []
        next_marker = sum(column.width for column in encoder.columns)
        for start, column in zip(encoder.starts, encoder.columns, strict=True):
            order += range(start, start + column.width)
            if column.has_gaps:
                order.append(next_marker)
                next_marker += 1
        mark = self.distance * torch.from_numpy(odd_cells(encoder, cells)[0].sum(1, keepdims=True)).sqrt()
        features = torch.cat([encoder.features(cells)[:, order], mark], 1)
        alarms = Alarms.without_guards(len(inputs))
        return TableReading(features, rows=inputs, alarms=alarms, faults=faults_of(inputs, {}))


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
