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
from typing import Any, NamedTuple

import pipeline
from pipeline.support.files import file_hash

_PACKAGE = Path(pipeline.__file__).resolve().parent
_LIBRARIES = ("torch", "gpytorch", "linear-operator", "pyro-ppl", "numpy", "scipy", "scikit-learn")
_INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _places(top: str) -> list[Path]:
    """The file or the folders of a top-level module, which this does not import."""
    with suppress(ImportError, ValueError):
        spec = find_spec(top)
        if spec:
            places = spec.submodule_search_locations or [spec.origin or ""]
            return [Path(place).resolve() for place in places]
    file = getattr(sys.modules.get(top), "__file__", None)
    return [Path(file).resolve()] if file else []


def _is_installed(place: Path) -> bool:
    return "site-packages" in place.parts or any(folder in place.parents for folder in _INSTALLED)


def _is_library(top: str) -> bool:
    if top == "pipeline":
        return False
    return top in sys.stdlib_module_names or any(map(_is_installed, _places(top)))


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


class _Source(NamedTuple):
    """A `hash` that ignores comments and layout, and the names of all that the file may import."""

    hash: str
    imports: set[str]


def _read(file: Path, module: str) -> _Source:
    if file.suffix != ".py":
        return _Source(file_hash(file), set())
    tree = ast.parse(file.read_bytes())
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    imports = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            imports |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return _Source(digest(ast.dump(tree)), imports)


@cache
def _our_modules() -> dict[str, _Source]:
    """Read once, so that an edit during a run is not taken for the code that is running."""
    sources = {}
    for file in _PACKAGE.rglob("*.py"):
        parts = file.relative_to(_PACKAGE.parent).with_suffix("").parts
        module = ".".join(parts).removesuffix(".__init__")
        sources[module] = _read(file, module)
    # The top module loads any other on demand.
    sources["pipeline"] = _Source(sources["pipeline"].hash, set(sources))
    return sources


@cache
def _versions() -> list[str]:
    return [sys.version, *map(version, _LIBRARIES)]


@cache
def _library_stamp(top: str) -> list[float]:
    """Installing another version writes a library's folder anew."""
    return [] if top in sys.stdlib_module_names else [place.stat().st_mtime for place in _places(top)]


def code_hash(modules: set[str]) -> str:
    """Covers the modules, and all of ours and of the user's that they import."""
    ours = _our_modules()
    pending = set(modules)
    seen = set()
    hashes: dict[str, Any] = {}
    while pending:
        module = pending.pop()
        seen.add(module)
        top = module.partition(".")[0]
        imports: set[str] = set()
        if top == "pipeline":
            source = ours.get(module, _Source("", set()))
            hashes[module] = source.hash
            # The libraries that we import are covered by their versions.
            imports = source.imports & ours.keys()
        elif _is_library(top):
            hashes[top] = top if top in ("torch", "gpytorch", "numpy") else _library_stamp(top)
        else:
            file = _file_of(module)
            if file:
                hashes[module], imports = _read(file, module)
                # Importing a module runs its package too.
                imports.add(module.rpartition(".")[0] or module)
        pending |= imports - seen
    return digest([hashes, _versions()])


@cache
def code_version() -> str:
    """The release, a hash of the source, and the commit when run from a checkout."""
    source_hash = digest({module: source.hash for module, source in _our_modules().items()})
    text = f"{pipeline.__version__}, source {source_hash[:12]}"
    if (_PACKAGE.parent / ".git").exists():
        command = ["git", "-C", str(_PACKAGE.parent), "describe", "--always", "--dirty", "--abbrev=12"]
        try:
            text += f", commit {subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()}"
        except (OSError, subprocess.CalledProcessError):
            text += ", commit unknown"
    return text
