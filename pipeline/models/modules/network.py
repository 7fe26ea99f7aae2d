"""A module under its prior, as a function of whitened weights."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.core.storage import Tensors
from pipeline.core.tensors import normal, seeded, with_gradients
from pipeline.models.form import Form
from pipeline.models.model import Network, Pullback, by_autograd
from pipeline.models.modules.forward import Forward, LayerCall, PerDraw, at_once, can_batch, in_turn
from pipeline.models.modules.laws import law_of, sd_law_of
from pipeline.models.modules.layout import Layout, Slot
from pipeline.models.modules.prior import WeightPrior
from pipeline.models.modules.replay import Replayed
from pipeline.support.errors import InputError, MismatchError

# Of the logarithm of a hierarchical factor.
_FACTOR_SD = 1.0
# Beyond this many activations in a pass, the overhead is small, and batched convolutions are slower than a loop.
_MOST_BATCHED = 2**17
_CHECKED_INPUTS = 16
_PRIOR_DRAWS = 2000
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


@dataclass(frozen=True)
class ModuleNetwork(Network):
    """Where the form asks for it and the module ends in a linear layer, that is the `Network`'s output layer."""

    stable_name = "module network"

    module: nn.Module
    prior: WeightPrior
    form: Form
    title: str

    @with_gradients
    def __post_init__(self) -> None:
        self._forward.require_function(self._example, self._forward.probes)
        outputs = self._forward.outputs(self._example, self._forward.probes)
        wanted = math.prod(self.output_shape)
        if outputs.shape[1] != wanted:
            needs = f"the targets have {wanted} classes" if self.output_shape else "this likelihood takes one"
            raise MismatchError(
                f"the module gives {outputs.shape[1]} output(s) for an input, and {needs}. Gaussian and Bernoulli take "
                "one output, and Softmax one for each class"
            )
        if wanted > 1 and (outputs >= 0).all() and torch.allclose(outputs.sum(1), outputs.new_ones(())):
            raise InputError("the module gives probabilities, and the likelihood takes logits; drop its softmax")
        # All is worked out now: later calls may be in inference mode, or on record.
        _ = self._can_batch, self.activations

    @cached_property
    def _forward(self) -> Forward:
        return Forward(self.module, self.form.input_shape)

    def _layout_with(self, sd_names: list[str]) -> Layout | None:
        """None if the parameters of these names are no normals of some sd."""
        module, temperature = self._forward.module, self.form.temperature
        slots = []
        for name, (distribution, variance, centre) in self.prior.assignments(module).items():
            if name in sd_names:
                law = sd_law_of(distribution, variance, temperature)
            else:
                law = law_of(distribution, variance, centre, temperature)
            if law is None:
                return None
            slots.append(Slot(name, module.get_parameter(name).shape, law, name in sd_names))
        return Layout(slots, _FACTOR_SD * math.sqrt(temperature) if self.prior.hierarchical else None)

    @cached_property
    def _plain_layout(self) -> Any:
        return self._layout_with([])

    @cached_property
    def _example(self) -> Tensors:
        """A draw of the prior."""
        values = self._plain_layout.values(normal(seeded(0), 1, self._plain_layout.size))
        return {name: draws[0] for name, draws in values.items()}

    @cached_property
    def _calls(self) -> tuple[list[LayerCall], Tensor]:
        return self._forward.layer_calls(self._example)

    def _names_in(self, call: LayerCall) -> list[str]:
        return [name for name, _ in call.layer.named_parameters(call.name)]

    @cached_property
    def _head(self) -> LayerCall | None:
        """The linear layer whose output is the module's, if a sampler is to integrate it out, and can."""
        calls, outputs = self._calls
        linear = [call for call in calls if type(call.layer) is nn.Linear]
        if not (self.form.integrates_output and linear and linear[-1].gave(outputs)):
            return None
        head = linear[-1]
        names = self._names_in(head)
        if not set(names) <= set(self._example) or self._layout_with(names) is None:
            return None
        # The outputs must follow from inputs of that layer which do not depend on its weights.
        blanked = self._example | {name: torch.zeros_like(self._example[name]) for name in names}
        inputs = self._forward.inputs_of(head.name, blanked, self._forward.probes)
        if inputs.shape[1] != head.layer.in_features:
            return None
        rebuilt = nn.functional.linear(inputs, *(self._example[name] for name in names))
        return head if rebuilt.shape == outputs.shape and torch.allclose(rebuilt, outputs.double(), 1e-4) else None

    @cached_property
    def _head_names(self) -> list[str]:
        return self._names_in(self._head) if self._head else []

    @cached_property
    def _layout(self) -> Any:
        return self._layout_with(self._head_names) if self._head else self._plain_layout

    @cached_property
    def _per_draw(self) -> PerDraw:
        return partial(self._forward.inputs_of, self._head.name) if self._head else self._forward.outputs

    @cached_property
    def _can_batch(self) -> bool:
        return can_batch(
            self._per_draw, self._layout.values(normal(seeded(0), 2, self._layout.size)), self._forward.probes
        )

    def _is_batched(self, x: Tensor) -> bool:
        return self._can_batch and x.shape[-2] * self.activations <= _MOST_BATCHED

    def _evaluate(self, z: Tensor, x: Tensor) -> Tensor:
        """With a head, φ: its inputs and a one for its bias, each times the sd of its weight. Without, f."""
        values = self._layout.values(z)
        results = (at_once if self._is_batched(x) else in_turn)(self._per_draw, values, x)
        if self._head:
            return nn.functional.pad(results, (0, 1), value=1.0) * self._head_sds(values)[:, None]
        return results - results.mean(-1, keepdim=True) if self.output_shape else results[..., 0]

    def _head_sds(self, values: Tensors) -> Tensor:
        sds = torch.cat([values[name].flatten(1) for name in self._head_names], 1)
        return sds if len(self._head_names) == 2 else nn.functional.pad(sds, (0, 1))

    @cached_property
    def _replayed(self) -> Replayed:
        return Replayed(self._evaluate)

    def _with_pullback(self, z: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        return self._replayed(z, x) if self._is_batched(x) else by_autograd(self._evaluate, z, x)

    @property
    def label(self) -> str:
        return self.title

    @property
    def size_label(self) -> str:
        return f"{sum(values.numel() for values in self._example.values()):,} weights"

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.form.output_shape

    @property
    def has_output_layer(self) -> bool:  # type: ignore[override]
        return self._head is not None

    @property
    def is_hierarchical(self) -> bool:  # type: ignore[override]
        return self.prior.hierarchical

    @cached_property
    def width(self) -> int:  # type: ignore[override]
        return self._head.layer.in_features if self._head else 0  # type: ignore[return-value]

    @cached_property
    def activations(self) -> int:  # type: ignore[override]
        largest = max(call.output.numel() for call in self._calls[0])
        return max(largest // len(self._forward.probes), 1)

    def check_inputs(self, x: Tensor) -> None:
        self._forward.require_function(self._example, x[:_CHECKED_INPUTS])
        if not self._forward.outputs(self._example, x[:_CHECKED_INPUTS]).isfinite().all():
            raise InputError("the module gives NaN or infinite outputs on the training inputs, at a draw of its prior")

    def fingerprint(self) -> list[float]:
        weights = normal(seeded(0), 1, self.weight_count(self.form.dimension))
        return self.function(weights, self._forward.probes).nan_to_num().flatten().tolist()

    def hidden_size(self, dimension: int) -> int:
        return self._layout.size

    def weight_count(self, dimension: int) -> int:
        return self._layout.size + (self.width + 1 if self._head else 0)

    def weight_scales(self, dimension: int) -> Tensor:
        raise MismatchError("the published protocol is for the built-in networks under a normal prior")

    def features(self, hidden: Tensor, x: Tensor) -> Tensor:
        return self._evaluate(hidden, x)

    def features_and_pullback(self, hidden: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        return self._with_pullback(hidden, x)

    def function(self, weights: Tensor, x: Tensor) -> Tensor:
        return super().function(weights, x) if self._head else self._evaluate(weights, x)

    def function_and_pullback(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        return super().function_and_pullback(weights, x) if self._head else self._with_pullback(weights, x)

    def parameters(self, weights: Tensor, dimension: int) -> Tensors:
        values = self._layout.values(weights[:, : self._layout.size])
        output_weights = weights[:, self._layout.size :].split([self.width, 1], 1) if self._head else []
        for name, whitened in zip(self._head_names, output_weights, strict=False):
            values[name] = values[name] * whitened.view_as(values[name])
        return values

    def whitened(self, parameters: Tensors) -> Tensor:
        """The inverse of `parameters`, without an output layer and a hierarchy."""
        return self._layout.whitened(parameters)

    def prior_moments(self, x: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        draws = normal(generator, _PRIOR_DRAWS, self.weight_count(self.form.dimension))
        f = torch.cat([self.function(weights, x) for weights in draws.split(8)])
        deviations = (f - f.mean(0)).movedim(1, 0).flatten(1)
        return f.mean(0), deviations @ deviations.T / deviations.shape[1]

    def sending_units(self, dimension: int) -> Tensor:
        """The units are the inputs of each linear layer, and the input channels of each convolution, but the first."""
        calls = [call for call in self._calls[0] if isinstance(call.layer, (nn.Linear, *_CONVOLUTIONS))]
        slots = {slot.name: slot for slot in self._layout.slots}
        senders = {}
        count = 0
        for call in calls[1:]:
            slot = slots.get(f"{call.name}.weight")
            if slot is None:
                continue
            if not slot.law.is_centred:
                raise MismatchError(f"dropout sets weights to zero, and the prior of {slot.name} is not centred there")
            senders[slot.name] = count + torch.arange(slot.shape[1]).view(-1, *[1] * (len(slot.shape) - 2))
            count += slot.shape[1]
        if not senders:
            raise MismatchError("dropout needs hidden units: a linear or convolutional layer after the first")
        return self._layout.joined(senders, -1)
