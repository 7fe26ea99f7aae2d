"""The bayes-ood command. Heavy imports wait until there is work, so that --help is instant."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from pipeline.errors import InputError
from pipeline.files import packaged
from pipeline.run.failures import explain

_TEXT_KEYS = (
    "paths.data",
    "paths.outputs",
    "hydra.run.dir",
    "hydra.sweep.dir",
    "dataset.path",
    "dataset.ood_path",
    "dataset.target",
)


def _quoted(word: str, is_sweep: bool) -> str:
    """Hydra's grammar trips over accents, brackets and commas in paths and column names."""
    key, equals, value = word.partition("=")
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


def _task(config: DictConfig) -> None:
    from pipeline.run.job import run_job

    run_job(config)


def _run_hydra(words: list[str]) -> None:
    if words[:1] == ["reproduce"]:
        words = ["experiment=reproduce", *words[1:]]
    is_sweep = bool({"-m", "--multirun"} & set(words))
    # Hydra takes its overrides as one unbroken group, so options go first.
    options: list[str] = []
    overrides: list[str] = []
    for previous, word in zip(["", *words], words, strict=False):
        is_option = word.startswith("-") or previous in (
            "--config-dir",
            "-cd",
            "--cfg",
            "-c",
            "--package",
            "-p",
        )
        (options if is_option else overrides).append(word if is_option else _quoted(word, is_sweep))
    if stray := [word for word in overrides if "=" not in word and not word.startswith("~")]:
        raise InputError(f"{stray[0]!r} is neither a command nor a KEY=VALUE override; see bayes-ood --help")
    sys.argv[1:] = [*overrides, *options]
    # Errors then reach `main`, which reports them briefly.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    hydra.main(str(packaged("conf")), "config", version_base="1.3")(_task)()


def _outputs_folder(setting: str) -> Path:
    if not setting.startswith("paths.outputs="):
        raise argparse.ArgumentTypeError(f"expected paths.outputs=DIR, not {setting!r}")
    return Path(setting.partition("=")[2].strip("'\"")).expanduser().resolve()


def _dashboard(words: list[str]) -> None:
    parser = argparse.ArgumentParser("bayes-ood dashboard", description="Open MLflow on the runs' store.")
    parser.add_argument(
        "outputs",
        nargs="?",
        type=_outputs_folder,
        default="paths.outputs=outputs",
        metavar="paths.outputs=DIR",
    )
    parser.add_argument("--port", type=int, default=5000)
    arguments = parser.parse_args(words)
    from pipeline.run.dashboard import open_dashboard

    open_dashboard(arguments.outputs, arguments.port)


_COMMANDS = {"dashboard": _dashboard}


def _interrupt(number: int, frame: Any) -> None:
    raise KeyboardInterrupt(number)


def main() -> None:
    words = sys.argv[1:] or ["--help"]
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        if words[0] in _COMMANDS:
            _COMMANDS[words[0]](words[1:])
        else:
            _run_hydra(words)
    except KeyboardInterrupt as interrupt:
        print(explain(interrupt), file=sys.stderr)
        sys.exit(128 + (interrupt.args[0] if interrupt.args else signal.SIGINT))
    except (HydraException, OmegaConfBaseException) as error:
        sys.exit(f"error: {str(error).partition('Config search path')[0].strip() or error.__cause__}")
    except (InputError, OSError) as error:
        sys.exit(f"error: {explain(error)}")
