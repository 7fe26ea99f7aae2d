"""Warnings that point at the user's line, however deep in the package they arise."""

import inspect
import traceback
import warnings
from collections.abc import Iterable


def _users_stack_level() -> int:
    """For a warning by this function's caller. `skip_file_prefixes` would need Python 3.12."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())]
    level = 1 + max(depth for depth, module in enumerate(modules) if module.startswith("pipeline."))
    # Our entry points may be wrapped in torch's decorators.
    while level < len(modules) and modules[level].startswith("torch."):
        level += 1
    return level


def warn(*texts: str, category: type[Warning] = UserWarning) -> None:
    """One warning for each text that is not empty."""
    for text in filter(None, texts):
        warnings.warn(text, category, stacklevel=_users_stack_level())


def warn_of_no_effect(options: Iterable[str], circumstance: str) -> None:
    warn(*(f"{name} has no effect {circumstance}" for name in options))
