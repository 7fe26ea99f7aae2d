"""Models as plain values, so that a saved file names no code to run."""

from typing import Any

from pipeline.core.naming import class_named
from pipeline.models.kernel_models import as_model
from pipeline.models.model import Model
from pipeline.support.errors import InputError


def model_spec(model: Model) -> dict[str, Any]:
    """A kernel's fitted parameters are saved apart, as tensors."""
    return {"name": model.stable_name, "arguments": model.arguments(), "label": type(model.as_given()).__name__}


def model_from_spec(spec: dict[str, Any], given_model: Any) -> Model:
    """`given_model` is what the user has passed, if anything. It takes the place of a class of their own."""
    is_replaced = given_model is not None and spec["name"].startswith("own ")
    if spec["arguments"] is not None and not is_replaced:
        return class_named(spec["name"], Model).rebuilt(spec["arguments"])
    if given_model is None:
        raise InputError(
            f"this detector uses a {spec['label']} of your own, and a saved file holds no code. "
            "Pass it as load_detector(path, model=…), or to the command as --model module.function."
        )
    return as_model(given_model)
