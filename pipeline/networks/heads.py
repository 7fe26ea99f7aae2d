"""How a network ends: where its last features are, and whether it has logits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pipeline.core.tensors import cpu_float64
from pipeline.networks.arguments import Inputs
from pipeline.networks.hooks import Tap, first_tensor, forward
from pipeline.support.errors import InputError

# The forms of a head, by what the network returns. Saved files hold these words.
LINEAR = "linear"  # the head's output
RESCALED = "rescaled"  # that, over a temperature
SQUASHED = "squashed"  # that, through a softmax or a sigmoid
ONE_TOKEN = "one token"  # the head's output for one of the tokens
INDIRECT = "indirect"  # a row of outputs that no single layer gives
EACH_PLACE = "each place"  # outputs for each token or pixel
FEATURES = "features"  # no logits

_HEAD_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
_SQUASHES = {"softmax": lambda f: f.softmax(1), "log-softmax": lambda f: f.log_softmax(1), "sigmoid": torch.sigmoid}


class Head(NamedTuple):
    """`layer` names the last layer, and is empty for a network that returns features."""

    layer: str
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
    output = first_tensor([_field(returned, "logits"), first_tensor(returned)])
    if output is None:
        raise InputError(f"the network returns a {type(returned).__name__}; it must return a tensor, or hold some")
    return output


def chosen_tokens(token_logits: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
    """For each input, its index and that of the token whose logits the network has returned."""
    rows = torch.arange(len(token_logits), device=token_logits.device)
    mismatches = (token_logits != output[:, None]).sum(2)
    return rows, mismatches.argmin(1)


def _centred(tensor: Tensor) -> Tensor:
    tensor = cpu_float64(tensor)
    return tensor - tensor.mean()


def _is_rescaled(logits: Tensor, output: Tensor) -> bool:
    """Whether output = a · logits + b for some a > 0, by least squares. Any two numbers would pass."""
    if logits.numel() <= 2:
        return False
    x, y = _centred(logits), _centred(output)
    slope = (x * y).sum() / x.square().sum()
    rounding = max(1e-5, 8 * torch.finfo(logits.dtype).eps)
    return bool(slope > 0 and (y - slope * x).norm() <= rounding * y.norm())


def _head_at(name: str, logits: Tensor, output: Tensor) -> Head | None:
    """None unless the network's `output` is made from the `logits` of the layer of this name."""
    if logits.ndim == 3 and output.shape == (logits.shape[0], logits.shape[2]):
        is_of_one_token = torch.equal(logits[chosen_tokens(logits, output)], output)
        return Head(name, ONE_TOKEN) if is_of_one_token else None
    if logits.ndim != 2 or logits.numel() != output.numel():
        return None
    output = output.reshape(logits.shape).to(logits.dtype)
    if torch.equal(logits, output):
        return Head(name, LINEAR)
    for squash, function in _SQUASHES.items():
        if torch.allclose(function(logits), output, atol=1e-6):
            return Head(name, SQUASHED, squash)
    return Head(name, RESCALED) if _is_rescaled(logits, output) else None


def find_head(network: nn.Module, x: Inputs, has_head: bool | None = None) -> Head:
    """Unless it is known that it `has_head`, outputs that are neither named logits nor a layer's are features."""
    layers = {name: module for name, module in network.named_modules() if isinstance(module, _HEAD_LAYERS)}
    calls: list[tuple[str, Tensor]] = []

    def record(tap: Tap, value: Tensor) -> None:
        if value.shape[:1] == (len(x),):
            calls.append((tap.module, value.clone()))

    returned = forward(network, x, [Tap(name, reads_input=False) for name in layers], record)
    output = main_output(returned)
    if not output.isfinite().all():
        raise InputError("the network's output holds NaN or infinite values")
    if output.shape[:1] != (len(x),) and output.numel() != len(x):
        raise InputError(f"the network returns the shape {tuple(output.shape)} for {len(x)} inputs, not a row for each")

    names_logits = _field(returned, "logits") is not None
    names_only_features = not names_logits and _field(returned, "last_hidden_state") is not None
    if has_head is False or not calls or names_only_features:
        return Head("", FEATURES)
    for name, value in reversed(calls):
        if isinstance(layers[name], nn.Linear):
            head = _head_at(name, value, output)
            if head is not None:
                return head
    last_layer, last_value = calls[-1]
    if names_logits or has_head:
        return Head(last_layer, EACH_PLACE if output.ndim > 2 else INDIRECT)
    if output.ndim > 2 and torch.equal(last_value, output):
        return Head(last_layer, EACH_PLACE)
    return Head("", FEATURES)
