"""A module as a function of its parameters, for one draw of them or for many."""

import copy
import math
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn.parameter import is_lazy

from pipeline.core.storage import Tensors
from pipeline.core.tensors import seeded, uniform
from pipeline.support.errors import InputError, MismatchError

_DTYPES = (torch.float64, torch.float32)
_PROBES = 4


class LayerCall(NamedTuple):
    """`version` is torch's count of the changes to the `output` in place, as the layer ended."""

    name: str
    layer: nn.Module
    output: Tensor
    version: int

    def gave(self, outputs: Tensor) -> bool:
        """Whether these are its output, at most reshaped."""
        return outputs.data_ptr() == self.output.data_ptr() and self.output._version == self.version


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


def blank_copy(module: nn.Module) -> nn.Module:
    """The values that the prior replaces are zeroed, so that a random initialisation decides no seed or cache key."""
    try:
        module = copy.deepcopy(module).cpu()
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the module cannot be copied: {error}") from error
    for parameter in module.parameters():
        parameter.grad = None
        if parameter.requires_grad and not is_lazy(parameter):
            parameter.data = torch.zeros_like(parameter)
    return module


class Forward:
    """It runs copies of the module, on flattened inputs that it gives the `input_shape`.

    A module that works in one precision alone, as with a plain float32 tensor among its attributes, runs in that.
    """

    def __init__(self, module: nn.Module, input_shape: tuple[int, ...]) -> None:
        self.input_shape = input_shape
        self.probes = uniform(seeded(0), _PROBES, math.prod(input_shape))
        self._copies: dict[torch.dtype, nn.Module] = {}
        failure = None
        for dtype in _DTYPES:
            candidate = copy.deepcopy(module).cpu().to(dtype)
            try:
                # This pass also gives lazy layers their shapes.
                with torch.random.fork_rng([]), torch.no_grad():
                    candidate(self._shaped(self.probes, dtype))
                self._copies[dtype] = candidate
            except Exception as error:
                failure = error
        if failure and not self._copies:
            raise MismatchError(
                f"the module fails on floats of the shape {(_PROBES, *input_shape)}, which is a batch of these inputs "
                f"({_first_line(failure)}). Fit its first layer to them, or give their shape as input_shape"
            ) from failure

    @property
    def module(self) -> nn.Module:
        return next(iter(self._copies.values()))

    def _shaped(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        # A copy, as a module may change its input in place.
        return x.to(dtype, copy=True).unflatten(-1, self.input_shape)

    def _working_dtype(self, wanted: torch.dtype) -> torch.dtype:
        return wanted if wanted in self._copies else next(iter(self._copies))

    def outputs(self, parameters: Tensors, x: Tensor) -> Tensor:
        """Of shape (points, outputs), in the precision of x."""
        dtype = self._working_dtype(x.dtype)
        parameters = {name: values.to(dtype) for name, values in parameters.items()}
        outputs = functional_call(self._copies[dtype], parameters, (self._shaped(x, dtype),))
        if not isinstance(outputs, Tensor):
            raise InputError(f"the module must return one tensor, and returns a {type(outputs).__name__}")
        if len(x) > 1 and outputs.shape[:1] != x.shape[:1]:
            raise InputError(f"the module must give a row for each input, and gives {len(x)} {tuple(outputs.shape)}")
        return outputs.reshape(len(x), -1).to(x.dtype)

    def inputs_of(self, layer_name: str, parameters: Tensors, x: Tensor) -> Tensor:
        """What this layer is given, as (points, units)."""
        given: list[Tensor] = []
        layer = self._copies[self._working_dtype(x.dtype)].get_submodule(layer_name)
        with layer.register_forward_pre_hook(lambda _, arguments: given.extend(arguments)):
            self.outputs(parameters, x)
        return given[0].reshape(len(x), -1).to(x.dtype)

    def layer_calls(self, parameters: Tensors) -> tuple[list[LayerCall], Tensor]:
        """The calls of its layers on the probes, in the order in which they end, and its outputs there."""
        calls = []

        def recorder(name: str) -> Callable[..., None]:
            def record(layer: nn.Module, arguments: object, output: object) -> None:
                if isinstance(output, Tensor):
                    calls.append(LayerCall(name, layer, output, output._version))

            return record

        with ExitStack() as hooks:
            for name, layer in self.module.named_modules():
                hooks.enter_context(layer.register_forward_hook(recorder(name)))
            return calls, self.outputs(parameters, self.probes.to(next(iter(self._copies))))

    def require_function(self, parameters: Tensors, x: Tensor) -> None:
        """Refuse a module whose output is not decided by its parameters and one input."""
        with torch.random.fork_rng([]), torch.no_grad():
            before = torch.get_rng_state()
            first = self.outputs(parameters, x)
            second = self.outputs(parameters, x)
            has_drawn = not torch.equal(before, torch.get_rng_state())
            fewer = self.outputs(parameters, x[:2])
        if has_drawn or not torch.allclose(first, second, rtol=0, atol=0, equal_nan=True):
            raise InputError(
                "the module's forward pass is random, as with dropout in training mode, so it has no likelihood to "
                "sample. Take that layer out, or call module.eval() first"
            )
        if (first[:2] - fewer).abs().max() > 1e-4 * first.abs().max():
            raise InputError(
                "the module's output for one input depends on the others in its batch, as with batch statistics. Use "
                "LayerNorm or GroupNorm in place of BatchNorm, or call module.eval() first to fix its statistics"
            )


PerDraw = Callable[[Tensors, Tensor], Tensor]


def in_turn(function: PerDraw, parameters: Tensors, x: Tensor) -> Tensor:
    """For each draw, along the first axis of the `parameters`. All share x, unless it has three axes."""
    draws = [dict(zip(parameters, values, strict=True)) for values in zip(*parameters.values(), strict=True)]
    return torch.stack([function(draw, x[place] if x.ndim == 3 else x) for place, draw in enumerate(draws)])


def at_once(function: PerDraw, parameters: Tensors, x: Tensor) -> Tensor:
    """The same as one batch."""
    return vmap(function, (0, 0 if x.ndim == 3 else None))(parameters, x)


def can_batch(function: PerDraw, parameters: Tensors, x: Tensor) -> bool:
    """torch cannot batch some layers, such as an LSTM, nor a branch on a value. Where it warns, it is slow."""
    try:
        with warnings.catch_warnings(action="error"):
            with torch.no_grad():
                agree = torch.allclose(at_once(function, parameters, x), in_turn(function, parameters, x), 1e-4, 1e-5)
            with torch.enable_grad():
                leaves = {name: values.detach().requires_grad_() for name, values in parameters.items()}
                at_once(function, leaves, x).sum().backward()
    except Exception:
        return False
    return agree
