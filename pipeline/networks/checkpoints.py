"""Load a file of weights into a network. No code in the file ever runs."""

import copy
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from pipeline.core.storage import Tensors
from pipeline.networks.arguments import unwrapped
from pipeline.networks.hooks import unwrapped_name
from pipeline.support.errors import InputError
from pipeline.support.text import listed

SUFFIXES = (".safetensors", ".pt", ".pth", ".th", ".ckpt", ".bin", ".tar")
# Where training scripts put the weights, beside their optimiser's state and their epoch.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")


def _content(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} holds more than weights, or is no checkpoint. It is not opened, as that could run code. "
            "Save the weights alone: torch.save(network.state_dict(), path)"
        ) from error
    # Damage shows as almost any error of torch's reader.
    except Exception as error:
        raise InputError(f"{path} is damaged, or is no checkpoint: {error!r}") from error


def _weights(path: Path) -> Tensors:
    content = _content(path)
    if isinstance(content, Mapping):
        for weights in (*(content.get(key) for key in _USUAL_KEYS), content):
            if isinstance(weights, Mapping) and weights and all(isinstance(w, Tensor) for w in weights.values()):
                return {str(name): tensor for name, tensor in weights.items()}
    raise InputError(f"{path} holds no state dict, neither itself nor under {listed(_USUAL_KEYS)}")


def _misfits(weights: Tensors, expected: Tensors) -> list[str]:
    # Old checkpoints lack batch norm's counter, which predictions do not use.
    missing = [name for name in expected if name not in weights and not name.endswith("num_batches_tracked")]
    unknown = [name for name in weights if name not in expected]
    reshaped = [
        f"{name} as {tuple(weights[name].shape)} in place of {tuple(tensor.shape)}"
        for name, tensor in expected.items()
        if name in weights and weights[name].shape != tensor.shape
    ]
    faults = {"it lacks": missing, "the network has no": unknown, "it has": reshaped}
    return [f"{words} {listed(names)}" for words, names in faults.items() if names]


def with_checkpoint(network: nn.Module, path: Path) -> nn.Module:
    """A copy of the network with the file's weights, set to predict."""
    network = copy.deepcopy(unwrapped(network))
    weights = {unwrapped_name(network, name): tensor for name, tensor in _weights(path).items()}
    misfits = _misfits(weights, network.state_dict())
    if misfits:
        raise InputError(f"{path} does not fit the network {type(network).__name__}: {'; '.join(misfits)}")
    network.load_state_dict(weights, strict=False)
    return network.eval()
