"""Inference methods as plain values, so that a saved detector can be fitted again and its file names no code to run."""

import json
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any

from pipeline.core.naming import class_named
from pipeline.inference.method import InferenceMethod
from pipeline.inference.trained.training import Recipe
from pipeline.support.errors import InputError


@dataclass(frozen=True)
class UnsavedMethod(InferenceMethod):
    """Stands for a method that a file could not hold. Scoring needs none, and fitting must not take another."""

    stable_name, label = "unsaved", "unsaved method"

    def check(self, *arguments: Any, **options: Any) -> Any:
        raise InputError("the saved file does not hold this detector's inference method; set inference to fit again")

    fit = check


def _plain(value: Any) -> Any:
    return {"Recipe": asdict(value)} if isinstance(value, Recipe) else value.item()


def method_spec(method: Any) -> dict[str, Any]:
    """One of our functions with its options, or a dataclass of the user's with its fields."""
    try:
        if getattr(method, "stands_for", None):
            settings = method.options
        else:
            settings = {own.name: getattr(method, own.name) for own in fields(method) if own.init}
        return {"name": method.stable_name, "settings": json.loads(json.dumps(settings, default=_plain))}
    except (TypeError, AttributeError, ValueError, RuntimeError):
        return method_spec(UnsavedMethod())


def method_from_spec(spec: dict[str, Any]) -> Any:
    """As the user would give it. A class of their own need not be imported, unless they fit again."""
    try:
        kind = class_named(spec["name"], InferenceMethod)
    except InputError:
        return UnsavedMethod()
    is_recipe = {name: isinstance(own, dict) and "Recipe" in own for name, own in spec["settings"].items()}
    settings = {name: Recipe(**own["Recipe"]) if is_recipe[name] else own for name, own in spec["settings"].items()}
    if function := getattr(kind, "stands_for", None):
        return partial(function, **settings) if settings else function
    return kind(**settings)
