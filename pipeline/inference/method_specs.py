"""Inference methods as plain values, so that a saved detector can be fitted again and its file names no code to run."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from pipeline.core.naming import class_named
from pipeline.inference.method import InferenceMethod
from pipeline.inference.trained.training import Recipe
from pipeline.support.errors import InputError


@dataclass(frozen=True)
class UnsavedMethod(InferenceMethod):
    """Stands for a method that a file could not hold. Scoring needs none, and fitting must not take another."""

    stable_name = "unsaved"
    label = "unsaved method"

    def check(self, *arguments: Any, **options: Any) -> Any:
        raise InputError("the saved file does not hold this detector's inference method; set inference to fit again")

    fit = check


def _to_plain(value: Any) -> Any:
    """For what JSON lacks: a recipe, or one of NumPy's numbers."""
    return {"Recipe": asdict(value)} if isinstance(value, Recipe) else value.item()


def _from_plain(value: Any) -> Any:
    return Recipe(**value["Recipe"]) if isinstance(value, dict) and "Recipe" in value else value


def method_spec(method: InferenceMethod) -> dict[str, Any]:
    """One of our functions with its options, or a dataclass of the user's with its fields."""
    try:
        settings = json.loads(json.dumps(method.saved_settings(), default=_to_plain))
    except (TypeError, AttributeError, ValueError, RuntimeError):
        return method_spec(UnsavedMethod())
    return {"name": method.stable_name, "settings": settings}


def method_from_spec(spec: dict[str, Any]) -> Any:
    """As the user would give it. A class of their own need not be imported, unless they fit again."""
    try:
        kind = class_named(spec["name"], InferenceMethod)
    except InputError:
        return UnsavedMethod()
    settings = {name: _from_plain(value) for name, value in spec["settings"].items()}
    return kind.from_saved_settings(settings)
