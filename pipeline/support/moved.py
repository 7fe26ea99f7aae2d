"""Paths of earlier releases whose code has moved. Users' configs, programs and saved runs still name them."""

from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module, and the one that has its names now.
_MOVED = {
    **{name: f"core.{name}" for name in ("naming", "storage", "tensors", "types")},
    **{name: f"support.{name}" for name in ("display", "errors", "files", "memory", "progress", "text")},
    "analysis.classifier_methods": "stages.classifier_table.contenders",
    "detection.contenders": "stages.classifier_table.contenders",
    "inference.trained_laplace": "inference.trained.trained_laplace",
    "inference.training": "inference.trained.training",
    "models.network": "models.model",
    "stages.ridgelet": "stages.ridgelet_draws",
}
_RENAMED = {"analysis.classifier_methods": {"Settings": "ComparisonSettings"}}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == "pipeline" and module in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("pipeline.")
        names = vars(import_module(f"pipeline.{_MOVED[old]}"))
        vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})
        vars(module).update({was: names[now] for was, now in _RENAMED.get(old, {}).items()})
