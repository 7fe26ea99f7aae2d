"""Released `_target_` paths whose code has moved. Users' configs and saved runs still name them."""

from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module's released names, and where they are now.
_MOVED = {
    "pipeline.analysis.classifier_methods": {"Settings": "pipeline.detection.contenders.ComparisonSettings"},
    "pipeline.inference.trained_laplace": {
        "trained_laplace": "pipeline.inference.trained.trained_laplace.trained_laplace"
    },
    "pipeline.inference.training": {"Recipe": "pipeline.inference.trained.training.Recipe"},
    "pipeline.stages.ridgelet": {"ridgelet": "pipeline.stages.ridgelet_draws.ridgelet"},
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for name, place in _MOVED[module.__name__].items():
            home, _, new_name = place.rpartition(".")
            setattr(module, name, getattr(import_module(home), new_name))
