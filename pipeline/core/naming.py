"""Names that outlast a class's move or renaming. Seeds and saved files use them."""

import pkgutil
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from typing import Any, ClassVar

from pipeline.support.errors import InputError

Presets = dict[str, dict[str, Any]]
# The metadata of a dataclass's field that joined it after a release. At its default, it changes no seed.
ADDED_LATER = {"added later": True}


class StablyNamed:
    stable_name: ClassVar[str]
    presets: ClassVar[Presets] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Never inherited, so that a subclass is not read back as its parent.
        cls.stable_name = vars(cls).get("stable_name", f"own {cls.__name__}")


def subclasses(base: Any) -> Iterator[Any]:
    """The latest first, as a class may have been defined again."""
    for kind in reversed(base.__subclasses__()):
        yield from subclasses(kind)
        yield kind


@cache
def _import_beside(base: type) -> None:
    package = import_module(base.__module__.rpartition(".")[0])
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)


def known_classes(base: type) -> Iterator[Any]:
    """Ours in the folder of `base`, and those that the user has imported."""
    _import_beside(base)
    return subclasses(base)


def class_named(name: str, base: type) -> Any:
    """A saved name never causes an import of a user's code."""
    for kind in known_classes(base):
        if kind.stable_name == name:
            return kind
    raise InputError(
        f"this detector uses a class of your own, {name.removeprefix('own ')!r}, and a saved file holds "
        "no code. Import its module first, or pass --import MODULE to the command."
    )


def presets_of(*bases: type, attribute: str = "presets") -> dict[str, Callable[[], Any]]:
    """What users can ask for by name. A class lists its own `presets`, each a name with the arguments it stands for."""
    presets: dict[str, Callable[[], Any]] = {}
    for base in bases:
        for kind in known_classes(base):
            if kind.__module__.startswith("pipeline."):
                for name, arguments in vars(kind).get(attribute, {}).items():
                    presets[name] = partial(kind, **arguments)
    return dict(sorted(presets.items()))
