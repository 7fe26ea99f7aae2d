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


def quoted(word: str, is_sweep: bool) -> str:
    """Hydra's grammar trips over accents, brackets and commas in paths and column names."""
    key, equals, value = word.partition("=")
    if key in _FOLDER_KEYS and (home := re.match(r"""(['"]?)(~[^/'"]*)(.*)""", value)):
        # Hydra makes these folders before any of our code sees them.
        word = f"{key}={(value := f'{home[1]}{Path(home[2]).expanduser()}{home[3]}')}"
    if not equals or word.startswith("-") or value.startswith(("'", '"')):
        return word
    if key.lstrip("+") not in _TEXT_KEYS or value == "null":
        try:
            OverridesParser.create().parse_override(word)
            return word
        except HydraException:
            if value.isascii():
                return word
    if value.startswith("[") and key.lstrip("+") not in _TEXT_KEYS:
        return f"{key}=[{','.join(_quote(item.strip()) for item in value[1:-1].split(','))}]"
    return f"{key}={','.join(map(_quote, value.split(',') if is_sweep else [value]))}"


def _quote(value: str) -> str:
    return "'" + value.replace("'", "\\'") + "'"


def override_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _as_typed(word: str) -> str:
    key, _, value = word.partition("=")
    plain = re.fullmatch(r"""'([^',\\"]+)'""", value)
    return f"{key}={plain[1]}" if plain and key in _TEXT_KEYS and plain[1] != "null" else word


def command_line(words: Iterable[str]) -> str:
    """The command as one would type it, without the quotes that `quoted` puts back."""
    typed = [without_passwords(_as_typed(word)) for word in words]
    if typed[:1] == ["experiment=reproduce"]:
        typed[0] = "reproduce"
    return shlex.join(["bayes-ood", *typed])
