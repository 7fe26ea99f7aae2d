"""Build a GPyTorch kernel from a config. Its constructors would drop what they do not know, and say nothing."""

import inspect
from typing import Any

from gpytorch.kernels import Kernel

from pipeline.kernels.standard import with_values
from pipeline.support.errors import InputError


def _is_settable(kind: type[Kernel], name: str) -> bool:
    return getattr(getattr(kind, name, None), "fset", None) is not None


def configured_kernel(kind: type[Kernel], *arguments: Any, **options: Any) -> Kernel:
    """A value such as `lengthscale` is set after the constructor, and a key that nothing takes is refused."""
    accepted: set[str] = set()
    for base in kind.__mro__:
        accepted.update(inspect.signature(base.__init__).parameters)  # type: ignore[misc]
    values = {}
    for name in list(options):
        if name not in accepted and _is_settable(kind, name):
            values[name] = options.pop(name)
    unknown = sorted(set(options) - accepted)
    # A kernel of the user's own may read its keywords by hand.
    if unknown and kind.__module__.startswith("gpytorch."):
        raise InputError(f"{kind.__name__} has no setting {unknown[0]!r}, and would ignore it")
    try:
        return with_values(kind(*arguments, **options), **values)
    except RuntimeError as error:
        raise InputError(f"{kind.__name__} cannot take {values}: {error}") from error
