"""A network's weights in a saved file, and a check that the network which loads them is the same."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pipeline.core.storage import Tensors, load_parameters, prefixed, section
from pipeline.networks.arguments import unwrapped
from pipeline.networks.hooks import require_loaded, unwrapped_name

# Another device rounds differently. Outputs may differ by shares of their spread over the inputs, and of their size.
_SHARE_OF_SPREAD = 0.01
_SHARE_OF_SIZE = 1e-5
# In a low precision, the share of the size is this many of its rounding errors.
_ROUNDINGS = 4


def saved_weights(network: nn.Module) -> Tensors:
    """With the buffers that a state dict leaves out, whose precision may differ from the weights'."""
    weights = network.state_dict()
    others = {name: buffer for name, buffer in network.named_buffers() if name not in weights}
    return prefixed("network", weights) | prefixed("buffers", others)


def _saved_section(part: str, tensors: Tensors, network: nn.Module) -> Tensors:
    """Under the names that they have within the network, whatever had wrapped the saved one."""
    return {unwrapped_name(network, name): tensor for name, tensor in section(part, tensors).items()}


def with_weights(network: nn.Module, tensors: Tensors, dtype: torch.dtype) -> nn.Module:
    """A copy, in which each tensor has its saved precision. `dtype` is that of the first weight."""
    require_loaded(network)
    network = copy.deepcopy(network)
    if next(network.parameters()).dtype != dtype:
        network.to(dtype)
    weights = _saved_section("network", tensors, network)
    saved = weights | _saved_section("buffers", tensors, network)
    core = unwrapped(network)
    for name, tensor in [*core.named_parameters(), *core.named_buffers()]:
        if name in saved and saved[name].shape == tensor.shape:
            tensor.data = saved[name].to(tensor.device)
    load_parameters(core, weights, "this network is not of the saved architecture")
    return network


def weights_version(network: nn.Module) -> int:
    """A count that rises as its weights or buffers are trained or loaded. Reading it costs no forward pass."""
    return sum(tensor._version for tensor in (*network.parameters(), *network.buffers()) if not tensor.is_inference())


def are_alike(outputs: Sequence[Tensor], expected: Sequence[Tensor], dtype: torch.dtype) -> bool:
    """Whether two runs on a probe's inputs, in this precision, differ by no more than rounding."""
    share_of_size = max(_SHARE_OF_SIZE, _ROUNDINGS * torch.finfo(dtype).eps)

    def is_close(output: Tensor, reference: Tensor) -> bool:
        if output.shape != reference.shape:
            return False
        spread = (reference - reference.mean(0)).norm()
        return bool((output - reference).norm() <= _SHARE_OF_SPREAD * spread + share_of_size * reference.norm())

    return len(outputs) == len(expected) and all(map(is_close, outputs, expected))
