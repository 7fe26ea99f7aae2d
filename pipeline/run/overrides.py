"""Between the words that a user types and the overrides that Hydra parses."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from pipeline.run.tracking.store import without_passwords

PATH_KEYS = ("paths.data", "paths.outputs", "dataset.path", "dataset.ood_path")
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
_COLUMN_KEYS = ("dataset.target", "dataset.column", "dataset.groups", "dataset.time")
_TEXT_KEYS = (*PATH_KEYS, *_FOLDER_KEYS, *_COLUMN_KEYS, "dataset.sheet", "dataset.delimiter")


def _with_home_expanded(path: str) -> str:
    """The path may be in quotes."""
    match = re.match(r"""(['"]?)(~[^/'"]*)(.*)""", path)
    if match is None:
        return path
    quote, home, rest = match.groups()
    return f"{quote}{Path(home).expanduser()}{rest}"


def _is_parsable(word: str) -> bool:
    try:
        OverridesParser.create().parse_override(word)
    except HydraException:
        return False
    return True


def _quote(value: str) -> str:
    return "'" + value.replace("'", "\\'") + "'"


def quoted(word: str, is_sweep: bool) -> str:
    """Hydra's grammar trips over accents, brackets and commas in paths and column names."""
    key, equals, value = word.partition("=")
    if not equals or word.startswith("-"):
        return word
    if key in _FOLDER_KEYS:
        # Hydra makes these folders before any of our code sees them.
        value = _with_home_expanded(value)
        word = f"{key}={value}"
    if value.startswith(("'", '"')):
        return word
    is_text = key.lstrip("+") in _TEXT_KEYS and value != "null"
    if not is_text:
        # Hydra has the better message for a mistake in plain ASCII.
        if value.isascii() or _is_parsable(word):
            return word
        if value.startswith("["):
            elements = [_quote(element.strip()) for element in value[1:-1].split(",")]
            return f"{key}=[{','.join(elements)}]"
    values = value.split(",") if is_sweep else [value]
    return f"{key}={','.join(map(_quote, values))}"


def override_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _as_typed(word: str) -> str:
    key, _, value = word.partition("=")
    plain = re.fullmatch(r"""'([^',\\"]+)'""", value)
    if plain and key in _TEXT_KEYS and plain[1] != "null":
        return f"{key}={plain[1]}"
    return word


def command_line(words: Iterable[str]) -> str:
    """The command as one would type it, without the quotes that `quoted` puts back."""
    typed = [without_passwords(_as_typed(word)) for word in words]
    if typed[:1] == ["experiment=reproduce"]:
        typed[0] = "reproduce"
    return shlex.join(["bayes-ood", *typed])
