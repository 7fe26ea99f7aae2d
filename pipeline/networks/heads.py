"""How a network ends: where its last features are, and whether it has logits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pipeline.core.tensors import cpu_float64
from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap, first_tensor, forward
from pipeline.support.errors import InputError

# It returns the head's output: as it is, over a temperature, through a softmax or sigmoid, or for one of the tokens.
LINEAR, RESCALED, SQUASHED, ONE_TOKEN = "linear", "rescaled", "squashed", "one token"
# It returns a row of outputs that no single layer gives; outputs for each token or pixel; or features.
INDIRECT, EACH_PLACE, FEATURES = "indirect", "each place", "features"
_HEADS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
_SQUASHES = {"softmax": lambda f: f.softmax(1), "log-softmax": lambda f: f.log_softmax(1), "sigmoid": torch.sigmoid}


class Ending(NamedTuple):
    """`head` names the last layer, and is empty for a network that returns features."""

    head: str
    form: str
    squash: str = ""

    def require_linear(self) -> None:
        advice = "NetworkDetector's default scorer takes it as it is"
        if self.form == SQUASHED:
            raise InputError(f"the network ends in a {self.squash}; remove that, so that it returns logits. {advice}")
        if self.form != LINEAR:
            raise InputError(
                "for Laplace and RGPR the network must end in an nn.Linear layer, and return that layer's logits, "
                f"one row for each input. {advice}"
            )


def _field(returned: Any, name: str) -> Any:
    return returned.get(name) if isinstance(returned, Mapping) else getattr(returned, name, None)


def main_output(returned: Any) -> Tensor:
    """The logits, if it names them, or else the first tensor."""
    if (output := first_tensor([_field(returned, "logits"), first_tensor(returned)])) is None:
        raise InputError(f"the network returns a {type(returned).__name__}; it must return a tensor, or hold some")
    return output


def chosen_tokens(each: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
    """Indices of the token whose logits each input has returned, among those of `each`."""
    return torch.arange(len(each), device=each.device), (each != output[:, None]).sum(2).argmin(1)


def _is_rescaled(value: Tensor, output: Tensor) -> bool:
    own, theirs = (tensor - tensor.mean() for tensor in map(cpu_float64, (value, output)))
    slope = (own * theirs).sum() / own.square().sum()
    rounding = max(1e-5, 8 * torch.finfo(value.dtype).eps)
    return value.numel() > 2 and bool(slope > 0 and (theirs - slope * own).norm() <= rounding * theirs.norm())


def _ending_at(name: str, value: Tensor, output: Tensor) -> Ending | None:
    """If the network's `output` is made from this layer's `value`."""
    if value.ndim == 3 and output.shape == value.shape[::2]:
        return Ending(name, ONE_TOKEN) if torch.equal(value[chosen_tokens(value, output)], output) else None
    if value.ndim != 2 or value.numel() != output.numel():
        return None
    if torch.equal(value, flat := output.reshape(value.shape).to(value.dtype)):
        return Ending(name, LINEAR)
    for squash, function in _SQUASHES.items():
        if torch.allclose(function(value), flat, atol=1e-6):
            return Ending(name, SQUASHED, squash)
    return Ending(name, RESCALED) if _is_rescaled(value, flat) else None


def find_ending(network: nn.Module, x: Inputs, has_head: bool | None = None) -> Ending:
    """Unless it is known that it `has_head`, outputs that are neither named logits nor a layer's are features."""
    layers = {name: module for name, module in network.named_modules() if isinstance(module, _HEADS)}
    calls: list[tuple[str, Tensor]] = []

    def keep(tap: Tap, value: Tensor) -> None:
        if value.shape[:1] == (len(x),):
            calls.append((tap.module, value.clone()))

    returned = forward(network, x, [Tap(name, False) for name in layers], keep)
    if not (output := main_output(returned)).isfinite().all():
        raise InputError("the network's output holds NaN or infinite values")
    if output.shape[:1] != (len(x),) and output.numel() != len(x):
        raise InputError(f"the network returns the shape {tuple(output.shape)} for {len(x)} inputs, not a row for each")
    is_named = _field(returned, "logits") is not None
    if has_head is False or not calls or (not is_named and _field(returned, "last_hidden_state") is not None):
        return Ending("", FEATURES)
    for name, value in reversed(calls):
        if isinstance(layers[name], nn.Linear) and (ending := _ending_at(name, value, output)):
            return ending
    last, value = calls[-1]
    if output.ndim > 2:
        return Ending(last, EACH_PLACE) if is_named or has_head or torch.equal(value, output) else Ending("", FEATURES)
    return Ending(last, INDIRECT) if is_named or has_head else Ending("", FEATURES)
