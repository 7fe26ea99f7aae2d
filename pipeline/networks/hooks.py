"""Run a user's network and read its activations, and leave it as it was."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pipeline.core.tensors import deterministic_kernels
from pipeline.networks.arguments import Inputs, unwrapped
from pipeline.support.errors import InputError

_WRAPPER_PREFIXES = re.compile(r"^((module|_orig_mod)\.)+")


class Tap(NamedTuple):
    """A place to read: what goes into the named module, or what comes out."""

    module: str
    reads_input: bool

    def __str__(self) -> str:
        if self.reads_input:
            return f"input of {self.module}"
        return self.module or "output"


Visit = Callable[[Tap, Tensor], None]
OUTPUT = Tap("", False)


def unwrapped_name(network: nn.Module, name: str) -> str:
    """The name within the network itself, whether or not DataParallel or torch.compile had wrapped it."""
    if name.partition(".")[0] in unwrapped(network)._modules:
        return name
    return _WRAPPER_PREFIXES.sub("", name)


def submodule(network: nn.Module, name: str) -> nn.Module:
    try:
        return unwrapped(network).get_submodule(unwrapped_name(network, name))
    except AttributeError as error:
        raise InputError(f"the network has no layer {name!r}") from error


def first_tensor(value: Any) -> Tensor | None:
    if isinstance(value, tuple | list | Mapping):
        members = value.values() if isinstance(value, Mapping) else value
        return next((member for member in members if isinstance(member, Tensor)), None)
    return value if isinstance(value, Tensor) else None


def require_loaded(network: nn.Module) -> None:
    if next(network.parameters(), None) is None:
        raise InputError("the network has no weights; to detect on the inputs themselves, use OODDetector")
    for name, weight in network.named_parameters():
        if weight.is_meta:
            raise InputError(
                f"the weight {name} is on the meta device, as when device_map offloads it. Load the whole model into "
                "memory: without device_map, or with one that names a single device"
            )


def _has_batch_second(module: nn.Module) -> bool:
    """torch's transformers and recurrent layers put time first, unless told otherwise."""
    layers = (nn.TransformerEncoderLayer, nn.MultiheadAttention, nn.RNNBase)
    return isinstance(module, layers) and not getattr(module, "self_attn", module).batch_first


@contextmanager
def _evaluating(network: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients, in which every module is really called."""
    with ExitStack() as undo, torch.no_grad(), deterministic_kernels():
        # Compiled code and the transformers' fast path would both pass hooks by.
        if "torch._dynamo" in sys.modules:
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        undo.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        for module in network.modules():
            undo.callback(setattr, module, "training", module.training)
        network.eval()
        yield


@contextmanager
def _hooked(network: nn.Module, taps: Sequence[Tap], visit: Visit) -> Iterator[None]:
    def hook(tap: Tap, module: nn.Module, inputs: Any, keywords: dict[str, Any], output: Any = None) -> None:
        value = first_tensor([*inputs, *keywords.values()] if tap.reads_input else output)
        if value is None:
            return
        if value.ndim == 3 and _has_batch_second(module):
            value = value.transpose(0, 1)
        visit(tap, value)

    with ExitStack() as undo:
        for tap in taps:
            module = submodule(network, tap.module)
            register = module.register_forward_pre_hook if tap.reads_input else module.register_forward_hook
            handle = register(partial(hook, tap), with_kwargs=True)
            undo.callback(handle.remove)
        yield


def _ignore(tap: Tap, value: Tensor) -> None:
    pass


def forward(network: nn.Module, x: Inputs, taps: Sequence[Tap] = (), visit: Visit = _ignore) -> Any:
    """What it returns in evaluation mode. `visit` sees each activation before a later layer can change it in place."""
    weight = next(network.parameters())

    def like_weights(tensor: Tensor) -> Tensor:
        dtype = weight.dtype if tensor.is_floating_point() else tensor.dtype
        # The copy shields the caller's inputs from an in-place first layer.
        return tensor.to(dtype, copy=True).to(weight.device)

    x = x.mapped(like_weights)
    with _evaluating(network), _hooked(network, taps, visit):
        try:
            return x.passed_to(unwrapped(network))
        except InputError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError, KeyError, AttributeError) as error:
            shapes = ", ".join(f"{name}: {tensor.dtype} {tuple(tensor.shape)}" for name, tensor in x.tensors.items())
            raise InputError(f"the network cannot take these inputs ({shapes}): {error}") from error
