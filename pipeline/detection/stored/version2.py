"""Table detectors of format version 2, and the network detectors that had a format of their own beside them."""

from typing import Any

import numpy as np

from pipeline.core.naming import class_named
from pipeline.core.storage import Tensors, json_tensor, section
from pipeline.detection.calibration.conformal import Calibration, Evidence
from pipeline.detection.prediction import Predictor
from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.scorers.presets import network_scorer, with_neighbours
from pipeline.detection.scorers.scorer import Needs, Scorer
from pipeline.detection.stored.format import Parts
from pipeline.detection.stored.settings import as_network
from pipeline.inference.method_specs import UnsavedMethod
from pipeline.inputs.tables.schema import Schema
from pipeline.models.specs import model_from_spec

NETWORK_KIND = "network detector"


def _calibration(tensors: Tensors, penalty: float) -> Calibration:
    scores, raw_scores, strengths = (tensors[name].numpy() for name in ("scores", "own", "strengths"))
    if np.isfinite(scores).all():
        return Calibration(scores, raw_scores, strengths, penalty, raw_scores[[0, -1]])
    # An infinite score had spoilt the threshold. The scorer's own scores are still sound.
    calm = np.zeros_like(strengths)
    evidence = Evidence(raw_scores, calm, calm, np.zeros(len(raw_scores), bool), np.ones(len(raw_scores)))
    return Calibration.of(evidence, float(np.ptp(raw_scores[np.isfinite(raw_scores)])) or 1.0)


def table_parts(tensors: Tensors, header: dict[str, Any], own_model: Any) -> Parts:
    name = header["scorer"]
    settings = dict(header["settings"])
    state = section("scorer", tensors)
    predictor = Predictor(**header["coding"])
    if name in ("gp", "posterior"):
        settings["model"] = model_from_spec(settings["model"], own_model)
    if name == "posterior":
        settings["inference"] = UnsavedMethod()
    if name == "local":
        # It held the GP that predicts.
        del settings["max_exact_rows"], settings["inducing_points"]
        if predictor.task != "none":
            predictor = predictor.with_state(section("mean", state))
        state = type(state)({key: tensor for key, tensor in state.items() if not key.startswith("mean/")})
    about = json_tensor(header["encoder"] | {"least_length": header["least_length"]})
    table = TableRows(Schema(**header["schema"]), header["encoder"]["scaling"])
    return {
        "representation": table.with_state({"about": about, "reference": tensors["reference"]}),
        "scorer": class_named(name, Scorer).restored(settings, state),
        "predictor": predictor,
        "calibration": _calibration(tensors, header["penalty"]),
        "false_alarm_rate": header["false_alarm_rate"],
    }


def network_parts(tensors: Tensors, header: dict[str, Any], own_model: Any) -> Parts:
    """They kept no inputs, so they give no reasons, and their test of drift has the scores alone."""
    options = dict(header["options"])
    if options["scorer"] == "knn":
        options["neighbours"] = 50
    scorer = with_neighbours(network_scorer(options["scorer"]), options.get("neighbours"))
    taps = header["taps"] if scorer.needs == Needs.BLOCKS else [(header["head"], True)]
    settings = {"network": as_network(own_model), "taps": taps, "featured": [-1]}
    return {
        "representation": Activations.restored(settings, tensors | {"header": json_tensor(header)}),
        "scorer": scorer.with_state(section("scorer", tensors)),
        "predictor": Predictor("none"),
        "calibration": Calibration.stored(tensors["calibration"].numpy()),
        "false_alarm_rate": options["false_alarm_rate"],
        "options": options,
    }
