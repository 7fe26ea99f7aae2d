"""Find an encoder by its name on the Hugging Face hub, or by its folder."""

import hashlib
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.support.errors import InputError
from pipeline.support.files import file_hash
from pipeline.support.offline import is_offline

_MODEL_SUFFIXES = {".json", ".txt", ".model", ".safetensors", ".bin"}


class EncoderLocation(NamedTuple):
    """`name` is the hub's, or a folder's absolute path. `revision` is the hub's commit, or a hash of the folder."""

    name: str
    revision: str

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    @property
    def arguments(self) -> dict[str, Any]:
        """With which Hugging Face's libraries find its files."""
        return {} if self.is_folder else {"revision": self.revision, "local_files_only": is_offline()}

    def file(self, name: str) -> Path | None:
        """None if the encoder has no such file, or if that is not in the cache and cannot be downloaded."""
        try:
            return Path(library("transformers").utils.cached_file(self.name, name, **self.arguments))
        except (OSError, TypeError):
            return None

    def is_known_to_lack(self, name: str) -> bool:
        """Of a file that `file` has not found. Offline, the hub may merely never have been asked for it."""
        if self.is_folder:
            return True
        return library("huggingface_hub").try_to_load_from_cache(self.name, name, revision=self.revision) is not None


def library(name: str) -> Any:
    """Import a module of the `encoders` extra, or say how to install that."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            'encoders for pictures and texts need an extra: run pip install ".[encoders]" in a clone of bayes-ood'
        ) from error


def _folder_revision(folder: Path) -> str:
    """A hash of a model's files, as long as a commit's. Saved detectors hold it, so the rule must not change."""
    # sentence-transformers keeps its pooling in subfolders such as 1_Pooling.
    paths = sorted([*folder.iterdir(), *folder.glob("[0-9]*_*/*")])
    hashes = [bytes.fromhex(file_hash(path)) for path in paths if path.suffix in _MODEL_SUFFIXES]
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:40]


def _is_gated(error: BaseException | None) -> bool:
    """transformers raises an error of its own from the hub's."""
    while error is not None:
        if isinstance(error, library("huggingface_hub.errors").GatedRepoError):
            return True
        error = error.__cause__
    return False


def unavailable(name: str, revision: str | None, cause: Exception) -> InputError:
    encoder = f"the encoder {name} at revision {revision}" if revision else f"the encoder {name}"
    if _is_gated(cause):
        return InputError(
            f"{encoder} is gated. Accept its terms at https://huggingface.co/{name}, and log in: run hf auth login, "
            "or set HF_TOKEN"
        )
    if is_offline():
        why = "downloads are off (BAYES_OOD_OFFLINE). Check the name, and unset that"
    else:
        why = f"could not be downloaded ({type(cause).__name__}). Check the name and the connection"
    return InputError(
        f"{encoder} is neither a folder nor in the Hugging Face cache, and {why}. Without a connection, copy its "
        f"folder from another machine (hf download {name} --local-dir FOLDER) and name that: as the encoder, or for a "
        "saved detector as load_detector(path, FOLDER) or --model FOLDER"
    )


def locate(name: str | Path, revision: str | None = None) -> EncoderLocation:
    """Without a `revision`, the hub's latest. A commit that is in the cache needs no connection."""
    library("transformers")
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} is no model's folder: it lacks config.json. save_pretrained writes one")
        return EncoderLocation(str(folder.resolve()), _folder_revision(folder))
    if folder.is_absolute() or str(name).startswith("."):
        raise InputError(
            f"the encoder's folder {folder} does not exist. If a saved detector's has moved, name its new place: "
            "load_detector(path, FOLDER), or --model FOLDER"
        )
    try:
        download = library("huggingface_hub").hf_hub_download
        config = download(str(name), "config.json", revision=revision, local_files_only=is_offline())
    # The hub's client raises the errors of whichever HTTP library it uses.
    except Exception as error:
        raise unavailable(str(name), revision, error) from error
    # The cache keeps a commit's files in a folder of its name.
    return EncoderLocation(str(name), Path(config).parent.name)
