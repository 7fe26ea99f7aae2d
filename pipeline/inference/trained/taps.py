"""Read activations from a user's network, and leave it as it was."""

import copy
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pipeline.core.storage import Tensors, load_parameters, prefixed, section
from pipeline.core.tensors import cpu_float64, deterministic_kernels
from pipeline.inference.batches import input_batches
from pipeline.inference.network_inputs import Inputs, Signature
from pipeline.inference.trained.blocks import block_names
from pipeline.support.errors import InputError

_EXAMPLES = 7
_SAVED = ("head", "inputs", "shape", "pools")
_NO_BATCH_AXIS = "the inputs lack the batch axis; for a single input x, pass x[None]"


class Tap(NamedTuple):
    """A place to read: what goes into the named module, or what comes out."""

    module: str
    reads_input: bool

    def __str__(self) -> str:
        return f"input of {self.module}" if self.reads_input else self.module


Visit = Callable[[Tap, Tensor], None]
Batches = Iterator[tuple[Inputs, Tensor | None]]


def _first_tensor(value: Any) -> Tensor | None:
    if isinstance(value, tuple | list | Mapping):
        members = value.values() if isinstance(value, Mapping) else value
        return next((member for member in members if isinstance(member, Tensor)), None)
    return value if isinstance(value, Tensor) else None


def _has_batch_second(module: nn.Module) -> bool:
    """torch's transformers and recurrent layers put time first, unless told otherwise."""
    layers = (nn.TransformerEncoderLayer, nn.MultiheadAttention, nn.RNNBase)
    return isinstance(module, layers) and not getattr(module, "self_attn", module).batch_first


@contextmanager
def _tapped(network: nn.Module, taps: Sequence[Tap], visit: Visit) -> Iterator[None]:
    def hook(tap: Tap, module: nn.Module, inputs: Any, keywords: dict[str, Any], output: Any = None) -> None:
        if (value := _first_tensor([*inputs, *keywords.values()] if tap.reads_input else output)) is not None:
            visit(tap, value.transpose(0, 1) if value.ndim == 3 and _has_batch_second(module) else value)

    with ExitStack() as undo, torch.no_grad(), deterministic_kernels():
        # Compiled code and the transformers' fast path would both pass hooks by.
        if "torch._dynamo" in sys.modules:
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        undo.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        for module in network.modules():
            undo.callback(setattr, module, "training", module.training)
        network.eval()
        for tap in taps:
            module = network.get_submodule(tap.module)
            register = module.register_forward_pre_hook if tap.reads_input else module.register_forward_hook
            undo.callback(register(partial(hook, tap), with_kwargs=True).remove)
        yield


def _logits_of(output: Any) -> Tensor:
    output = output.get("logits", output) if isinstance(output, Mapping) else getattr(output, "logits", output)
    output = output[0] if isinstance(output, tuple) and len(output) == 1 else output
    if not isinstance(output, Tensor):
        raise InputError(
            f"the network returns a {type(output).__name__}; it must return logits, or hold them as .logits"
        )
    return output


def forward(network: nn.Module, x: Inputs, taps: Sequence[Tap], visit: Visit) -> Tensor:
    """Run in evaluation mode. `visit` sees each activation before a later layer can change it in place."""
    weight = next(network.parameters())
    # The copy shields the caller's inputs from an in-place first layer.
    x = x.mapped(
        lambda own: own.to(weight.dtype if own.is_floating_point() else own.dtype, copy=True).to(weight.device)
    )
    with _tapped(network, taps, visit):
        try:
            return _logits_of(x.passed_to(network))
        except InputError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError, KeyError, AttributeError) as error:
            shapes = ", ".join(f"{name}: {own.dtype} {tuple(own.shape)}" for name, own in x.tensors.items())
            raise InputError(f"the network cannot take these inputs ({shapes}): {error}") from error


def _find_head(network: nn.Module, x: Inputs) -> str:
    linears = [Tap(name, False) for name, module in network.named_modules() if isinstance(module, nn.Linear)]
    if not linears:
        raise InputError("the network has no nn.Linear layer; it must end in one")
    calls: list[tuple[str, Tensor]] = []
    output = forward(network, x, linears, lambda tap, value: calls.append((tap.module, value.clone())))
    if not output.isfinite().all():
        raise InputError("the network's output holds NaN or infinite values")
    for name, value in reversed(calls):
        if value.numel() != output.numel() or value.ndim != 2 or len(value) != len(x):
            continue
        flat = output.reshape(value.shape)
        if torch.equal(value, flat):
            return name
        for kind, squashed in {
            "softmax": value.softmax(1),
            "log-softmax": value.log_softmax(1),
            "sigmoid": value.sigmoid(),
        }.items():
            if torch.allclose(squashed, flat, atol=1e-6):
                raise InputError(f"the network ends in a {kind}; remove that, so that it returns logits")
    raise InputError(
        "the network must end in an nn.Linear layer, and return that layer's logits, one row for each input"
    )


@dataclass(frozen=True)
class TappedNetwork:
    """A network, and the name of the linear layer that it ends in.

    In training, a tuple held this many `inputs`, and each of the first had this `shape`. If it `pools`, activations
    with a token axis are read as their mean over the real tokens.
    """

    network: nn.Module
    head: str
    inputs: int | None = None
    shape: Sequence[int] | None = None
    pools: bool = False

    @classmethod
    def of(cls, network: nn.Module, example: Tensor | Inputs) -> "TappedNetwork":
        x = Inputs.of(example)[: _EXAMPLES + 1]
        pools = x.kept_tokens is not None or (x.style != "position" and not x.first.is_floating_point())
        count = len(x.tensors) if x.style == "position" else None
        return cls(network, _find_head(network, x), count, tuple(x.first.shape[1:]), pools)

    @classmethod
    def with_batches(cls, network: nn.Module, train: Any) -> tuple["TappedNetwork", Inputs, Batches]:
        """The network as its training data show it, some of their inputs, and all their batches."""
        if not isinstance(network, nn.Module):
            raise InputError(f"the network must be a torch.nn.Module, not {type(network).__name__}")
        first = next(stream := input_batches(train, Signature.of(network)))
        return cls.of(network, first[0]), first[0][:_EXAMPLES], chain([first], stream)

    def batches(self, data: Any) -> Batches:
        for x, y in input_batches(data, Signature.of(self.network), self.inputs):
            is_one_input = self.shape is not None and x.first.ndim == len(self.shape)
            if is_one_input and (x.first.ndim == 1 or x.first.shape[1:] == tuple(self.shape or ())[1:]):
                raise InputError(_NO_BATCH_AXIS)
            yield x, y

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        dtype = str(next(self.network.parameters()).dtype).removeprefix("torch.")
        header = {name: getattr(self, name) for name in _SAVED}
        return prefixed("network", self.network.state_dict()), header | {"dtype": dtype}

    @classmethod
    def around(cls, network: nn.Module, tensors: Tensors, header: dict[str, Any]) -> "TappedNetwork":
        """The saved weights go into a copy of the network."""
        network = copy.deepcopy(network).to(getattr(torch, header["dtype"]))
        load_parameters(network, section("network", tensors), "this network is not of the saved architecture")
        return cls(network, **{name: header[name] for name in _SAVED if name in header})

    @property
    def has_bias(self) -> bool:
        return self.network.get_submodule(self.head).bias is not None

    def run(self, x: Tensor | Inputs, taps: Sequence[Tap] = (), visit: Visit | None = None) -> tuple[Tensor, Tensor]:
        """The head's inputs and outputs, in float64 on the CPU."""
        x, head, features = Inputs.of(x), Tap(self.head, True), []

        def dispatch(tap: Tap, value: Tensor) -> None:
            if tap == head:
                features.append(value.cpu().to(torch.float64, copy=True))
            if visit and tap in taps:
                visit(tap, x.pooled(value) if self.pools and value.is_floating_point() else value)

        outputs = forward(self.network, x, list(dict.fromkeys([head, *taps])), dispatch)
        if features[-1].ndim != 2 or len(features[-1]) != len(x):
            raise InputError(_NO_BATCH_AXIS)
        if not outputs.isfinite().all():
            raise InputError(f"the network's output overflows {outputs.dtype} or is NaN; try network.double()")
        return features[-1], cpu_float64(outputs.reshape(len(x), -1))

    def _usable(self, taps: Sequence[Tap], x: Inputs) -> list[Tap]:
        """Those that are reached exactly once, with one row for each input, in the order of the forward pass."""
        seen: list[tuple[Tap, bool]] = []
        self.run(
            x, taps, lambda tap, value: seen.append((tap, value.is_floating_point() and value.shape[:1] == (len(x),)))
        )
        counts = Counter(tap for tap, _ in seen)
        return [tap for tap, fits in seen if fits and counts[tap] == 1]

    def hidden_taps(self, layers: str | Sequence[str], example: Tensor | Inputs) -> list[Tap]:
        x = Inputs.of(example)[:_EXAMPLES]
        if layers == "auto":
            return self._automatic_taps(x)
        names = [layers] if isinstance(layers, str) else layers
        return self._named_taps([name for name in names if name != "input"], x)

    def _named_taps(self, names: Sequence[str], x: Inputs) -> list[Tap]:
        known = [name for name, _ in self.network.named_modules() if name]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"the network has no layer {unknown[0]!r}; its layers are {', '.join(known[:40])}")
        taps = [Tap(name, False) for name in dict.fromkeys(names)]
        if unusable := set(taps) - set(self._usable(taps, x)):
            raise InputError(
                f"layer {unusable.pop()} does not run exactly once with one row for each input; name another"
            )
        return taps

    def _automatic_taps(self, x: Inputs) -> list[Tap]:
        """What each block after the first receives: the activations of the block before, however they are applied."""
        taps = list(dict.fromkeys([*(Tap(name, True) for name in block_names(self.network)), Tap(self.head, True)]))
        usable = self._usable(taps, x)
        # The first block receives the input, which has a term of its own. Token indices were never usable.
        return usable[1:] if x.first.is_floating_point() else usable
