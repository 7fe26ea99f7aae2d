"""The one file format of fitted things: tensors and a JSON header, versioned and free of pickle."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pipeline.errors import InputError
from pipeline.files import atomic_write
from pipeline.tensors import content_hash

FORMAT_VERSION = 1
Tensors = dict[str, Tensor]


def _checksum(tensors: Tensors, header: str) -> str:
    return sha256((content_hash(*(tensors[name] for name in sorted(tensors))) + header).encode()).hexdigest()


def save_tensors(path: str | Path, kind: str, tensors: Tensors, header: Any = None) -> None:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    text = json.dumps(header)
    metadata = {
        "kind": kind,
        "version": str(FORMAT_VERSION),
        "header": text,
        "checksum": _checksum(tensors, text),
    }
    with atomic_write(Path(path)) as scratch:
        scratch.write_bytes(save(tensors, metadata))


def load_tensors(path: str | Path, kind: str) -> tuple[Tensors, Any]:
    try:
        with safe_open(str(path), framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot read {path} as a saved {kind}: {error}") from error
    if metadata.get("kind") != kind:
        raise InputError(f"{path} is not a saved {kind}")
    if metadata.get("version") != str(FORMAT_VERSION):
        raise InputError(f"{path} has format version {metadata.get('version')}; upgrade bayes-ood to open it")
    if metadata.get("checksum") != _checksum(tensors, metadata.get("header", "")):
        raise InputError(f"{path} is damaged: its content does not match its checksum")
    return tensors, json.loads(metadata["header"])


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def section(prefix: str, tensors: Tensors) -> Tensors:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def json_tensor(value: Any) -> Tensor:
    """Plain values as bytes, so that they can travel among tensors."""
    return torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)


def from_json_tensor(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())
