"""Detectors of format version 3. Each setting that they lack has a default that keeps their scores."""

from typing import Any

from pipeline.core.storage import Tensors
from pipeline.detection.scorers.local_gaussian_process import LocalGPScorer
from pipeline.detection.stored.format import Parts, read_parts


def third_parts(tensors: Tensors, header: dict[str, Any], own_model: Any) -> Parts:
    calibration = header["calibration"] | {"length_effect": ()}
    parts = read_parts(tensors, header | {"calibration": calibration}, own_model)
    # The representation kept the held-out inputs' features for the test of drift.
    state = parts["representation"].state
    if "held_out" in state:
        parts["drift_state"] = {"held_out": state.pop("held_out")}
    # "rbf" was also a name of the local GP, and an update must fit that again.
    if parts["options"].get("model") == "rbf" and isinstance(parts["scorer"], LocalGPScorer):
        parts["options"]["model"] = "local"
    return parts
