"""The one file format of fitted things: tensors and a JSON header, versioned and free of pickle."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from pipeline.core.tensors import content_hash
from pipeline.core.types import Metric
from pipeline.support.errors import InputError
from pipeline.support.files import atomic_write

Tensors = dict[str, Tensor]


class _Loaded(Tensors):
    """Earlier releases' checksums left out the tensors' names, so a damaged name shows only when it is asked for."""

    def __missing__(self, name: str) -> Tensor:
        raise MissingTensorError(name)


class MissingTensorError(InputError, KeyError):
    def __str__(self) -> str:
        return f"the saved file is damaged: it has no tensor {self.args[0]!r}"


def _to_json(value: Any) -> str:
    # Settings may be NumPy's numbers.
    return json.dumps(value, default=lambda number: number.item())


def _checksum(tensors: Tensors, header: str) -> str:
    return sha256((content_hash(*(tensors[name] for name in sorted(tensors))) + header).encode()).hexdigest()


def _layout_checksum(tensors: Tensors, kind: str, version: object) -> str:
    """Apart from the first, so that earlier releases still read the formats that they know."""
    return sha256(json.dumps([sorted(tensors), kind, str(version)]).encode()).hexdigest()


def save_tensors(path: str | Path, kind: str, tensors: Tensors, header: Any = None, version: int = 1) -> None:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    text = _to_json(header)
    metadata = {
        "kind": kind,
        "version": str(version),
        "header": text,
        "checksum": _checksum(tensors, text),
        "layout": _layout_checksum(tensors, kind, version),
    }
    with atomic_write(Path(path).expanduser()) as scratch:
        scratch.write_bytes(save(tensors, metadata))


def kind_of(path: str | Path) -> str | None:
    """None for a file that is not ours. Loading it says why."""
    with suppress(OSError, SafetensorError), safe_open(Path(path).expanduser(), framework="pt") as file:
        return (file.metadata() or {}).get("kind")
    return None


def load_tensors(path: str | Path, kind: str) -> tuple[Tensors, Any]:
    return load_versioned(path, kind, 1)[:2]


def load_versioned(path: str | Path, kind: str, newest: int) -> tuple[Tensors, Any, int]:
    """The tensors, the header and the format's version. Each kind of file counts its own versions."""
    try:
        with safe_open(Path(path).expanduser(), framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise InputError(f"cannot read {path} as a saved {kind}: {error}") from error
    except SafetensorError as error:
        raise InputError(f"cannot read {path}, which is damaged or no saved {kind}: {error}") from error
    if "kind" not in metadata:
        raise InputError(f"{path} is not a saved {kind}")
    if metadata["kind"] != kind:
        raise InputError(f"{path} is not a saved {kind}, but a {metadata['kind']}")
    if metadata.get("version") not in [str(version) for version in range(1, newest + 1)]:
        raise InputError(f"{path} has format version {metadata.get('version')}; upgrade bayes-ood to open it")
    layout = _layout_checksum(tensors, kind, metadata["version"])
    content = _checksum(tensors, metadata.get("header", ""))
    # The oldest files have no checksum of their layout.
    if metadata.get("layout", layout) != layout or metadata.get("checksum") != content:
        raise InputError(f"{path} is damaged: its content does not match its checksum")
    return _Loaded(tensors), json.loads(metadata["header"]), int(metadata["version"])


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def section(prefix: str, tensors: Tensors) -> Tensors:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    inside = {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}
    # A section of a loaded file still reports a missing tensor as damage.
    return type(tensors)(inside)


def json_tensor(value: Any) -> Tensor:
    """Plain values as bytes, so that they can travel among tensors."""
    return torch.frombuffer(bytearray(_to_json(value).encode()), dtype=torch.uint8)


def from_json_tensor(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())


def load_parameters(module: nn.Module, tensors: Tensors, complaint: str) -> None:
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(f"{complaint}, or the file is damaged: {error}") from error


def metrics_tensor(metrics: Iterable[Metric]) -> Tensor:
    return json_tensor(list(map(asdict, metrics)))


def from_metrics_tensor(tensor: Tensor) -> list[Metric]:
    return [Metric(**entry) for entry in from_json_tensor(tensor)]
