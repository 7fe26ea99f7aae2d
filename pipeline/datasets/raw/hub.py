"""Find an encoder by its name on the Hugging Face hub, or by its folder."""

import hashlib
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.support.errors import InputError

_OF_A_MODEL = {".json", ".txt", ".model", ".safetensors", ".bin"}


class Located(NamedTuple):
    """`name` is the hub's, or a folder's absolute path. `revision` is the hub's commit, or a hash of the folder."""

    name: str
    revision: str

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()


def transformers() -> Any:
    try:
        return import_module("transformers")
    except ImportError as error:
        raise InputError(
            'encoders for pictures and texts need an extra: run pip install ".[encoders]" in a clone of bayes-ood'
        ) from error


def _hash_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.suffix in _OF_A_MODEL):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def unavailable(name: str, revision: str | None, cause: Exception) -> InputError:
    return InputError(
        f"the encoder {name}{f' at revision {revision}' if revision else ''} is neither a folder nor in the Hugging "
        f"Face cache, and could not be downloaded ({type(cause).__name__}). Check the name and the connection. Without "
        f"a connection, copy its folder from another machine (hf download {name} --local-dir FOLDER) and name that: "
        "as the encoder, or for a saved detector as load_detector(path, FOLDER) or --model FOLDER"
    )


def locate(name: str | Path, revision: str | None = None) -> Located:
    """Without a `revision`, the hub's latest. A commit that is in the cache needs no connection."""
    transformers()
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} is no model's folder: it lacks config.json. save_pretrained writes one")
        return Located(str(folder.resolve()), _hash_of(folder))
    if folder.is_absolute() or str(name).startswith("."):
        raise InputError(
            f"the encoder's folder {folder} does not exist. If a saved detector's has moved, name its new place: "
            "load_detector(path, FOLDER), or --model FOLDER"
        )
    try:
        config = import_module("huggingface_hub").hf_hub_download(str(name), "config.json", revision=revision)
    # The hub's client raises the errors of whichever HTTP library it uses.
    except Exception as error:
        raise unavailable(str(name), revision, error) from error
    return Located(str(name), Path(config).parent.name)
