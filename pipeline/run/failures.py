"""One-line accounts of what went wrong. Imports nothing heavy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from pipeline.support.errors import InputError

_DISK_ADVICE = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "the file-size limit is reached",
    errno.EROFS: "the folder is read-only",
    errno.EACCES: "permission is denied",
    errno.EPERM: "permission is denied",
    errno.ENOTDIR: "a part of the path is a file, not a folder",
    errno.EISDIR: "it is a folder",
    errno.EEXIST: "a file is in the way",
}


def explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, HydraException | OmegaConfBaseException):
        return str(error).partition("Config search path")[0].strip() or str(error.__cause__)
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return "interrupted; the same command goes on from the finished fits"
    if isinstance(error, OSError) and error.errno in _DISK_ADVICE:
        target = error.filename or "a file"
        return f"cannot write or open {target}: {_DISK_ADVICE[error.errno]}. Mend that, or choose another folder."
    return f"{type(error).__name__}: {error}"


def raise_interrupt(number: int, frame: object) -> None:
    """As a signal's handler, it makes that signal end a run as Ctrl-C does."""
    raise KeyboardInterrupt(number)


@contextmanager
def unwrapped_interrupts() -> Iterator[None]:
    """Python 3.11 turns an interrupt into a RuntimeError if it strikes while an import defines a class."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        raise
