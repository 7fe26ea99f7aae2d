"""A detector's parts as plain values and tensors, so that a saved file names no code to run."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from gpytorch.kernels import Kernel
from torch import Tensor, nn

from pipeline.core.naming import class_named
from pipeline.core.storage import Tensors, prefixed, section
from pipeline.detection.learner import Learner
from pipeline.inference.method import InferenceMethod
from pipeline.inference.method_specs import method_from_spec, method_spec
from pipeline.inputs.tables.schema import Schema
from pipeline.models.kernel_models import as_model
from pipeline.models.model import Model
from pipeline.models.specs import model_from_spec, model_spec
from pipeline.support.errors import InputError

# The key that marks an object among the plain values.
_KIND = "$"


@dataclass
class Packer:
    """Gathers the `tensors`, and what of the user's own code a reader will need."""

    tensors: Tensors = field(default_factory=dict)
    needs_own_model: bool = False
    own_modules: list[str] = field(default_factory=list)
    _count: int = 0

    def _put(self, state: Tensors | None) -> str | None:
        self._count += 1
        self.tensors |= prefixed(str(self._count), state or {})
        return None if state is None else str(self._count)

    def pack(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | np.number | np.bool_):
            return value
        if isinstance(value, list | tuple):
            return list(map(self.pack, value))
        if isinstance(value, dict):
            return {key: self.pack(item) for key, item in value.items()}
        if isinstance(value, Learner):
            if not type(value).__module__.startswith("pipeline."):
                self.own_modules.append(type(value).__module__)
            settings = self.pack(value.settings())
            state = self._put(value.saved_state())
            return {_KIND: "part", "name": value.stable_name, "settings": settings, "state": state}
        if isinstance(value, Model | Kernel):
            spec = model_spec(as_model(value))
            self.needs_own_model |= spec["arguments"] is None
            return {_KIND: "model", **spec}
        if isinstance(value, InferenceMethod):
            return {_KIND: "method", **method_spec(value)}
        if isinstance(value, nn.Module):
            self.needs_own_model = True
            return {_KIND: "network"}
        if isinstance(value, Tensor):
            return {_KIND: "tensor", "state": self._put({"value": value})}
        if isinstance(value, Schema):
            return {_KIND: "schema", "settings": asdict(value)}
        raise InputError(f"a scorer that holds a {type(value).__name__} cannot be saved: that would take pickle")


def as_network(own_model: Any) -> nn.Module:
    if not isinstance(own_model, nn.Module):
        raise InputError(
            "a saved detector holds no code; pass a network of its architecture, as load_detector(path, network), "
            "or to the command as --model module.function"
        )
    return own_model


def unpack(value: Any, tensors: Tensors, own_model: Any) -> Any:
    """`own_model` is the user's network, kernel or model, of which the file holds no code."""
    if isinstance(value, list):
        return [unpack(item, tensors, own_model) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get(_KIND)
    if kind is None:
        return {key: unpack(item, tensors, own_model) for key, item in value.items()}
    if kind == "model":
        return model_from_spec(value, own_model).as_given()
    if kind == "network":
        return as_network(own_model)
    if kind == "tensor":
        return section(value["state"], tensors)["value"]
    if kind == "method":
        return method_from_spec(value)
    if kind == "schema":
        return Schema(**value["settings"])
    state = None if value["state"] is None else section(value["state"], tensors)
    part = class_named(value["name"], Learner)
    return part.restored(part.with_own_model(unpack(value["settings"], tensors, own_model), own_model), state)
