"""Hashes of values, and of the code that computes with them."""

import ast
import dataclasses
import hashlib
import inspect
import json
import subprocess
import sys
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

import pipeline
from pipeline.tensors import content_hash

_PACKAGE = Path(pipeline.__file__).resolve().parent
_NUMERICAL_LIBRARIES = ("torch", "gpytorch", "pyro-ppl", "numpy", "scipy", "scikit-learn")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _outline(value: Any, modules: set[str]) -> Any:
    """A JSON form of a value. The modules that define its classes and functions go into `modules`."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        # weight_variance=1 and weight_variance=1.0 are one model.
        return int(value) if value.is_integer() else value
    if isinstance(value, np.ndarray | np.generic | torch.Tensor):
        return content_hash(torch.as_tensor(value))
    if isinstance(value, dict):
        return {str(key): _outline(item, modules) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_outline(item, modules) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, partial):
        return _outline([value.func, value.args, value.keywords], modules)
    if inspect.isroutine(value) or inspect.isclass(value):
        modules.add(value.__module__)
        captured = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
        return [
            vars(value).get("stable_name", value.__qualname__) if inspect.isclass(value) else value.__qualname__,
            _outline([item for item in captured if item is not value], modules),
        ]
    if dataclasses.is_dataclass(value):
        state = {entry.name: getattr(value, entry.name) for entry in dataclasses.fields(value) if entry.compare}
    elif isinstance(value, torch.nn.Module):
        # Hooks are filed under a counter of the process.
        state = {key: list(item.values()) if key.endswith("hooks") else item for key, item in vars(value).items()}
    else:
        state = getattr(value, "__dict__", None) or {"text": str(value)}
    return _outline([type(value), state], modules)


@cache
def _imports(path: Path) -> set[Path]:
    """The files of this package that a file imports."""
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("pipeline."):
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    files = (_PACKAGE.parent.joinpath(*str(name).split(".")).with_suffix(".py") for name in names)
    return {file for file in files if file.is_file()}


@cache
def _file_hash(path: Path) -> str:
    # The syntax tree ignores comments and layout.
    return _digest(ast.dump(ast.parse(path.read_bytes())))


def _code_hash(modules: set[str]) -> str:
    """Covers the modules, ours or the user's, and all of ours that they import."""
    files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in modules)
    pending, seen = {Path(file).resolve() for file in files if file.endswith(".py")}, set()
    while pending:
        seen |= pending
        pending = {file for path in pending for file in _imports(path)} - seen
    return _digest([sorted(map(_file_hash, seen)), [version(name) for name in _NUMERICAL_LIBRARIES]])


def value_hash(value: Any) -> str:
    return _digest(_outline(value, set()))


def value_and_code_hash(value: Any) -> str:
    modules: set[str] = set()
    outline = _outline(value, modules)
    return _digest([outline, _code_hash(modules)])


def code_version() -> str:
    """The release, a hash of the source, and the commit when run from a checkout."""
    source = _digest([_file_hash(path) for path in sorted(_PACKAGE.rglob("*.py"))])
    text = f"{pipeline.__version__}, source {source[:12]}"
    if (_PACKAGE.parent / ".git").exists():
        command = ["git", "-C", str(_PACKAGE.parent), "describe", "--always", "--dirty", "--abbrev=12"]
        try:
            text += f", commit {subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()}"
        except (OSError, subprocess.CalledProcessError):
            text += ", commit unknown"
    return text
