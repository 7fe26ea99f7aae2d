"""A network's weights in a saved file, and a check that the network which loads them is the same."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pipeline.core.storage import Tensors, load_parameters, prefixed, section
from pipeline.networks.arguments import unwrapped
from pipeline.networks.hooks import own_name, require_loaded

# Shares of the outputs' spread over the probe's inputs, and of their size. Another device rounds differently.
_OF_SPREAD, _OF_SIZE = 0.01, 1e-5
_ROUNDINGS = 4


def saved_weights(network: nn.Module) -> Tensors:
    """With the buffers that a state dict leaves out, whose precision may differ from the weights'."""
    weights = network.state_dict()
    others = {name: buffer for name, buffer in network.named_buffers() if name not in weights}
    return prefixed("network", weights) | prefixed("buffers", others)


def with_weights(network: nn.Module, tensors: Tensors, dtype: torch.dtype) -> nn.Module:
    """A copy, in which each tensor has its saved precision. `dtype` is that of the first weight."""
    require_loaded(network)
    network = copy.deepcopy(network)
    if next(network.parameters()).dtype != dtype:
        network.to(dtype)
    weights, buffers = (
        {own_name(network, name): own for name, own in section(part, tensors).items()}
        for part in ("network", "buffers")
    )
    core, saved = unwrapped(network), weights | buffers
    for name, tensor in [*core.named_parameters(), *core.named_buffers()]:
        if name in saved and saved[name].shape == tensor.shape:
            tensor.data = saved[name].to(tensor.device)
    load_parameters(core, weights, "this network is not of the saved architecture")
    return network


def edits_of(network: nn.Module) -> int:
    """A count that rises as its weights or buffers are trained or loaded. Reading it costs no forward pass."""
    return sum(tensor._version for tensor in (*network.parameters(), *network.buffers()) if not tensor.is_inference())


def are_alike(found: Sequence[Tensor], expected: Sequence[Tensor], dtype: torch.dtype) -> bool:
    """Whether two runs on a probe's inputs, in this precision, differ by no more than rounding."""
    of_size = max(_OF_SIZE, _ROUNDINGS * torch.finfo(dtype).eps)
    return len(found) == len(expected) and all(
        own.shape == then.shape
        and (own - then).norm() <= _OF_SPREAD * (then - then.mean(0)).norm() + of_size * then.norm()
        for own, then in zip(found, expected, strict=True)
    )
