"""Models as plain values, so that a saved file names no code to run."""

from typing import Any

from pipeline.core.naming import class_named
from pipeline.models.kernel_models import as_model
from pipeline.models.model import Model
from pipeline.support.errors import InputError


def model_spec(model: Model) -> dict[str, Any]:
    """A kernel's fitted parameters are saved apart, as tensors."""
    return {"name": model.stable_name, "arguments": model.arguments(), "label": type(model.as_given()).__name__}


def model_from_spec(spec: dict[str, Any], own: Any) -> Model:
    if spec["arguments"] is not None and (own is None or not spec["name"].startswith("own ")):
        return class_named(spec["name"], Model).rebuilt(spec["arguments"])
    if own is None:
        raise InputError(
            f"this detector uses a {spec['label']} of your own, and a saved file holds no code. "
            "Pass it as load_detector(path, model=…), or to the command as --model module.function."
        )
    return as_model(own)
