"""Read activations from a user's network, and leave it as it was."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pipeline.errors import InputError
from pipeline.tensors import cpu_float64, deterministic_kernels

_ENOUGH_BLOCKS = 3


class Tap(NamedTuple):
    """A place to read: what goes into the named module, or what comes out."""

    module: str
    reads_input: bool

    def __str__(self) -> str:
        return f"input of {self.module}" if self.reads_input else self.module


Visit = Callable[[Tap, Tensor], None]


@contextmanager
def _tapped(network: nn.Module, taps: Sequence[Tap], visit: Visit) -> Iterator[None]:
    def hook(tap: Tap, module: nn.Module, inputs: tuple[Any, ...], output: Any = None) -> None:
        value = inputs if tap.reads_input else output
        value = value[0] if isinstance(value, tuple) and value else value
        if isinstance(value, Tensor):
            visit(tap, value)

    with ExitStack() as undo, torch.no_grad(), deterministic_kernels():
        for module in network.modules():
            undo.callback(setattr, module, "training", module.training)
        network.eval()
        for tap in taps:
            module = network.get_submodule(tap.module)
            register = module.register_forward_pre_hook if tap.reads_input else module.register_forward_hook
            undo.callback(register(partial(hook, tap)).remove)
        yield


def forward(network: nn.Module, x: Tensor, taps: Sequence[Tap], visit: Visit) -> Any:
    """Run in evaluation mode. `visit` sees each activation before a later layer can change it in place."""
    weight = next(network.parameters())
    # The copy shields the caller's inputs from an in-place first layer.
    x = x.to(weight.dtype if x.is_floating_point() else x.dtype, copy=True).to(weight.device)
    with _tapped(network, taps, visit):
        try:
            return network(x)
        except RuntimeError as error:
            raise InputError(f"the network cannot take {x.dtype} inputs of shape {tuple(x.shape)}: {error}") from error


def _find_head(network: nn.Module, x: Tensor) -> str:
    linears = [Tap(name, False) for name, module in network.named_modules() if isinstance(module, nn.Linear)]
    if not linears:
        raise InputError("the network has no nn.Linear layer; it must end in one")
    calls: list[tuple[str, Tensor]] = []
    output = forward(network, x, linears, lambda tap, value: calls.append((tap.module, value.clone())))
    if not isinstance(output, Tensor):
        raise InputError(f"the network returns a {type(output).__name__}; wrap it so that it returns the logits alone")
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


def _weighted_children(name: str, module: nn.Module) -> list[tuple[str, nn.Module]]:
    """Children that hold a weight matrix. A list of modules is never called itself, so its members stand in."""
    found = []
    for child_name, child in module.named_children():
        path = f"{name}.{child_name}".lstrip(".")
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            found += _weighted_children(path, child)
        elif any(parameter.ndim > 1 for parameter in child.parameters()):
            found.append((path, child))
    return found


@dataclass(frozen=True)
class TappedNetwork:
    """A network, and the name of the linear layer that it ends in."""

    network: nn.Module
    head: str

    @classmethod
    def of(cls, network: nn.Module, example: Tensor) -> "TappedNetwork":
        if not isinstance(network, nn.Module):
            raise InputError(f"the network must be a torch.nn.Module, not {type(network).__name__}")
        return cls(network, _find_head(network, example))

    @property
    def has_bias(self) -> bool:
        return self.network.get_submodule(self.head).bias is not None

    def run(self, x: Tensor, taps: Sequence[Tap] = (), visit: Visit | None = None) -> tuple[Tensor, Tensor]:
        """The head's inputs and outputs, in float64 on the CPU."""
        head, features = Tap(self.head, True), []

        def dispatch(tap: Tap, value: Tensor) -> None:
            if tap == head:
                features.append(value.cpu().to(torch.float64, copy=True))
            if visit and tap in taps:
                visit(tap, value)

        outputs = forward(self.network, x, list(dict.fromkeys([head, *taps])), dispatch)
        if not outputs.isfinite().all():
            raise InputError(f"the network's output overflows {outputs.dtype} or is NaN; try network.double()")
        return features[-1], cpu_float64(outputs.reshape(len(x), -1))

    def _usable(self, taps: Sequence[Tap], x: Tensor) -> list[Tap]:
        """Those that are reached exactly once, with one row for each input, in the order of the forward pass."""
        seen: list[tuple[Tap, bool]] = []
        self.run(
            x, taps, lambda tap, value: seen.append((tap, value.is_floating_point() and value.shape[:1] == x.shape[:1]))
        )
        counts = Counter(tap for tap, _ in seen)
        return [tap for tap, fits in seen if fits and counts[tap] == 1]

    def hidden_taps(self, layers: str | Sequence[str], x: Tensor) -> list[Tap]:
        if layers == "auto":
            return self._automatic_taps(x)
        names = [layers] if isinstance(layers, str) else layers
        return self._named_taps([name for name in names if name != "input"], x)

    def _named_taps(self, names: Sequence[str], x: Tensor) -> list[Tap]:
        known = [name for name, _ in self.network.named_modules() if name]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"the network has no layer {unknown[0]!r}; its layers are {', '.join(known[:40])}")
        taps = [Tap(name, False) for name in dict.fromkeys(names)]
        if unusable := set(taps) - set(self._usable(taps, x)):
            raise InputError(
                f"layer {unusable.pop()} does not run exactly once with one row for each input; name another"
            )
        return taps

    def _automatic_taps(self, x: Tensor) -> list[Tap]:
        """What each block after the first receives: the activations of the block before, however they are applied."""
        blocks = _weighted_children("", self.network)
        while len(blocks) <= _ENOUGH_BLOCKS:
            finer = [part for block in blocks for part in _weighted_children(*block) or [block]]
            if finer == blocks:
                break
            blocks = finer
        taps = list(dict.fromkeys([*(Tap(name, True) for name, _ in blocks), Tap(self.head, True)]))
        usable = self._usable(taps, x)
        # The first block receives the input, which has a term of its own. Token indices were never usable.
        return usable[1:] if x.is_floating_point() else usable
