"""Names that outlast a class's move or renaming. Seeds and saved files use them."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any, ClassVar

from pipeline.support.errors import InputError


class StablyNamed:
    stable_name: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Never inherited, so that a subclass is not read back as its parent.
        cls.stable_name = vars(cls).get("stable_name", f"own {cls.__name__}")


def subclasses(base: Any) -> Iterator[Any]:
    """The latest first, as a class may have been defined again."""
    for kind in reversed(base.__subclasses__()):
        yield from subclasses(kind)
        yield kind


def class_named(name: str, base: type) -> Any:
    """One of ours beside `base`, or one that the user has imported. A saved name never causes an import."""
    package = import_module(base.__module__.rpartition(".")[0])
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
    for kind in subclasses(base):
        if kind.stable_name == name:
            return kind
    raise InputError(
        f"this detector uses the {base.__name__} {name.removeprefix('own ')!r} of your own, and a saved file holds "
        "no code. Import its module first, or pass --import MODULE to the command."
    )
