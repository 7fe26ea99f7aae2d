"""Hashes of the code behind some modules: ours, the user's, and the versions of libraries."""

import ast
import hashlib
import json
import subprocess
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import pipeline

_PACKAGE = Path(pipeline.__file__).resolve().parent
_LIBRARIES = ("torch", "gpytorch", "linear-operator", "pyro-ppl", "numpy", "scipy", "scikit-learn")
_INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _places(top: str) -> list[Path]:
    """The file or the folders of a top-level module, which this does not import."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(top):
            return [Path(place).resolve() for place in spec.submodule_search_locations or [spec.origin or ""]]
    return [Path(file).resolve() for file in [getattr(sys.modules.get(top), "__file__", None)] if file]


def _is_library(top: str) -> bool:
    places = [] if top in sys.stdlib_module_names else _places(top)
    is_installed = any("site-packages" in place.parts or set(place.parents) & set(_INSTALLED) for place in places)
    return top != "pipeline" and (top in sys.stdlib_module_names or is_installed)


def is_users(module: str) -> bool:
    top = module.partition(".")[0]
    return top != "pipeline" and not _is_library(top)


def _file_of(module: str) -> Path | None:
    top, *rest = module.split(".")
    for place in [_PACKAGE] if top == "pipeline" else _places(top):
        path = place.joinpath(*rest)
        for file in (path, path / "__init__.py", path.with_name(f"{path.name}.py")):
            if file.is_file():
                return file
    return None


def _read(file: Path, module: str) -> tuple[str, set[str]]:
    """A hash that ignores comments and layout, and the names of all that the file may import."""
    if file.suffix != ".py":
        return hashlib.sha256(file.read_bytes()).hexdigest(), set()
    tree, names = ast.parse(file.read_bytes()), set()
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return digest(ast.dump(tree)), names


@cache
def _our_modules() -> dict[str, tuple[str, set[str]]]:
    """Read once, so that an edit during a run is not taken for the code that is running."""
    files = {".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts): file for file in _PACKAGE.rglob("*.py")}
    found = {
        name.removesuffix(".__init__"): _read(file, name.removesuffix(".__init__")) for name, file in files.items()
    }
    # The top module loads any other on demand.
    return found | {"pipeline": (found["pipeline"][0], set(found))}


@cache
def _versions() -> list[str]:
    return [sys.version, *map(version, _LIBRARIES)]


@cache
def _library_stamp(top: str) -> list[float]:
    """Installing another version writes a library's folder anew."""
    return [] if top in sys.stdlib_module_names else [place.stat().st_mtime for place in _places(top)]


def code_hash(modules: set[str]) -> str:
    """Covers the modules, and all of ours and of the user's that they import."""
    ours, pending, seen = _our_modules(), set(modules), set()
    hashes: dict[str, Any] = {}
    while pending:
        seen.add(module := pending.pop())
        top, imported = module.partition(".")[0], set()
        if top == "pipeline":
            hashes[module], names = ours.get(module, ("", set()))
            # Our own libraries are covered by their versions.
            imported = {name for name in names if name in ours}
        elif _is_library(top):
            hashes[top] = top if top in ("torch", "gpytorch", "numpy") else _library_stamp(top)
        elif file := _file_of(module):
            hashes[module], imported = _read(file, module)
            imported.add(module.rpartition(".")[0] or module)
        pending |= imported - seen
    return digest([hashes, _versions()])


@cache
def code_version() -> str:
    """The release, a hash of the source, and the commit when run from a checkout."""
    text = f"{pipeline.__version__}, source {digest({name: own[0] for name, own in _our_modules().items()})[:12]}"
    if (_PACKAGE.parent / ".git").exists():
        command = ["git", "-C", str(_PACKAGE.parent), "describe", "--always", "--dirty", "--abbrev=12"]
        try:
            text += f", commit {subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()}"
        except (OSError, subprocess.CalledProcessError):
            text += ", commit unknown"
    return text
