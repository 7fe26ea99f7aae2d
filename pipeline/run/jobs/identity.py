"""Hashes of values: a lenient one for seeds, and one for the cache that covers all that decides a result."""

import dataclasses
import hashlib
import inspect
import logging
import re
import sys
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import CodeType, EllipsisType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import torch

from pipeline.core.naming import ADDED_LATER
from pipeline.core.tensors import content_hash
from pipeline.run.jobs.source_code import code_hash, digest, is_users

# The repr of each of these says all that there is to it.
_KNOWN_BY_REPR = (
    bytes,
    complex,
    range,
    slice,
    EllipsisType,
    Enum,
    PurePath,
    re.Pattern,
    np.dtype,
    np.ufunc,
    torch.dtype,
    torch.device,
    logging.Logger,
)


class UnidentifiableError(Exception):
    """A value holds state that cannot be read, so two that look alike may differ."""


def _counts(field: dataclasses.Field, of: Any) -> bool:
    return field.compare and not (field.metadata == ADDED_LATER and getattr(of, field.name) == field.default)


class _Outline:
    """A JSON form of a value, in which code stands for itself by name. Moving a class does not change it.

    Seeds are hashes of this form, so any change to it changes every result.
    """

    def __init__(self) -> None:
        # The ids of the values that hold the one being read.
        self._ancestors: list[int] = []

    def of(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float | np.number | np.bool_):
            # weight_variance=1 and weight_variance=1.0 are one model.
            return int(value) if float(value).is_integer() else float(value)
        if id(value) in self._ancestors:
            return ["cycle", self._ancestors.index(id(value))]
        self._ancestors.append(id(value))
        try:
            return self._of_compound(value)
        finally:
            self._ancestors.pop()

    def _of_compound(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return "lazy" if torch.nn.parameter.is_lazy(value) else content_hash(value)
        if isinstance(value, np.ndarray):
            return content_hash(torch.tensor(value)) if value.dtype.kind in "biuf" else self.of(value.tolist())
        if isinstance(value, pd.DataFrame | pd.Series):
            names = list(map(str, pd.DataFrame(value).columns))
            return [names, hashlib.sha256(pd.util.hash_pandas_object(value).to_numpy().tobytes()).hexdigest()]
        if isinstance(value, dict):
            return self._of_mapping(value)
        if isinstance(value, list | tuple):
            return [self.of(element) for element in value]
        if isinstance(value, set | frozenset):
            return sorted(digest(self.of(element)) for element in value)
        if isinstance(value, partial):
            return self.of([value.func, value.args, value.keywords])
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
            return self._of_code(value)
        return self.of([type(value), self._state(value)])

    def _of_mapping(self, mapping: dict[Any, Any]) -> Any:
        return {str(key): self.of(value) for key, value in mapping.items()}

    def _of_code(self, value: Any) -> Any:
        stable = vars(value).get("stable_name") if inspect.isclass(value) else None
        return [stable or getattr(value, "__qualname__", ""), []]

    def _state(self, value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return {
                field.name: getattr(value, field.name) for field in dataclasses.fields(value) if _counts(field, value)
            }
        # A module's other attributes change with torch's version.
        return value.state_dict() if isinstance(value, torch.nn.Module) else getattr(value, "__dict__", None)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _is_ours(function: Any) -> bool:
    return getattr(function, "__globals__", {}).get("__name__", "").startswith("pipeline.")


def _module_of(code: Any) -> str:
    if inspect.ismodule(code):
        return code.__name__
    declared = getattr(code, "__module__", None) or "builtins"
    # A decorator gives its wrapper another function's module.
    return code.__globals__.get("__name__", declared) if inspect.isfunction(code) else declared


def _globals_used(function: FunctionType) -> list[dict[str, Any]]:
    """What its names stand for in its own module, and in each of the user's modules that it names."""
    names = sorted(_names_in(function.__code__))
    namespaces = [function.__globals__]
    for name in names:
        value = function.__globals__.get(name)
        if inspect.ismodule(value) and is_users(value.__name__):
            namespaces.append(vars(value))
    return [{name: namespace[name] for name in names if name in namespace} for namespace in namespaces]


def _members(cls: type) -> dict[str, Any]:
    """Less Python's own bookkeeping. The hash of the class's source file covers its special methods."""
    return {name: member for name, member in vars(cls).items() if not re.match(r"__(?!call__)|_abc_", name)}


def _module_state(module: torch.nn.Module) -> dict[str, Any]:
    # Hooks are filed under a counter of the process.
    state = {key: list(value.values()) if key.endswith("hooks") else value for key, value in vars(module).items()}
    # Which parameters are frozen is no part of their values.
    state["trainable"] = [parameter.requires_grad for parameter in module.parameters(recurse=False)]
    # GPyTorch shares one Softplus, whose mode any eval() sets.
    if type(module) is torch.nn.Softplus:
        state["training"] = None
    return state


def _pickled_state(value: Any) -> list[Any]:
    """What pickle would take is all that there is to an object. Nothing is ever unpickled."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception as error:
        raise UnidentifiableError(f"the state of a {type(value).__name__} cannot be read") from error
    if isinstance(reduced, str):
        return [reduced]
    arguments_and_state = reduced[1:3]
    list_and_dict_contents = [list(iterator or ()) for iterator in reduced[3:5]]
    return [*arguments_and_state, *list_and_dict_contents]


class _FullOutline(_Outline):
    """It reads a user's functions and classes whole, with the globals that they use, and collects all `modules`."""

    def __init__(self) -> None:
        super().__init__()
        self.modules: set[str] = set()

    def _of_mapping(self, mapping: dict[Any, Any]) -> Any:
        return [[self.of(key), self.of(value)] for key, value in mapping.items()]

    def _of_code(self, value: Any) -> Any:
        module = _module_of(value)
        self.modules.add(module)
        if hasattr(value, "__wrapped__") and not is_users(module) and _is_ours(inspect.unwrap(value)):
            return self.of(value.__wrapped__)
        parts = [module, getattr(value, "__qualname__", ""), getattr(value, "__wrapped__", None)]
        # A method is bound to its object, and a built-in function to its module.
        bound_to = getattr(value, "__self__", None)
        if not isinstance(bound_to, ModuleType):
            parts += [bound_to, getattr(value, "__func__", None)]
        if inspect.isfunction(value):
            parts.append([cell.cell_contents for cell in value.__closure__ or ()])
            if is_users(module):
                parts += [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), _globals_used(value)]
        elif inspect.isclass(value) and is_users(module):
            if not getattr(sys.modules.get(module), "__file__", None):
                raise UnidentifiableError(f"the class {value.__name__} has no source file")
            parts += [value.__bases__, _members(value)]
        return self.of(parts)

    def _state(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, property):
            return value.fget
        if isinstance(value, _KNOWN_BY_REPR):
            return repr(value)
        if isinstance(value, torch.nn.Module):
            return _module_state(value)
        if isinstance(value, torch.utils.hooks.RemovableHandle):
            return None
        if dataclasses.is_dataclass(value) and not is_users(type(value).__module__):
            return super()._state(value)
        return _pickled_state(value)


def value_hash(value: Any) -> str:
    return digest(_Outline().of(value))


def value_and_code_hash(value: Any, *modules: str) -> str:
    """Raises UnidentifiableError where it could not tell two values apart."""
    outline = _FullOutline()
    try:
        return digest([outline.of(value), code_hash(outline.modules | set(modules))])
    except (RecursionError, ValueError) as error:
        raise UnidentifiableError(f"a value cannot be read whole: {error}") from error
