"""What decides, beside the model, how the weights of one fit are laid out and whitened."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from pipeline.core.tensors import as_float64, as_inputs


@dataclass(frozen=True)
class Form:
    """The shapes are those of one input, and of f there. The prior is raised to the power 1 / `temperature`.

    If a sampler `integrates_output`, the output layer's weights come last, and are normal given the others.
    """

    input_shape: tuple[int, ...]
    output_shape: tuple[int, ...] = ()
    temperature: float = 1.0
    integrates_output: bool = False

    @property
    def dimension(self) -> int:
        return math.prod(self.input_shape)

    def inputs(self, x: Any) -> Tensor:
        """As (points, features). Inputs such as images may come in their own shape, or flattened."""
        x = as_float64("x", x)
        return as_inputs(x.flatten(1) if x.shape[1:] == self.input_shape else x, self.dimension)

    def header(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> "Form":
        """Releases up to 00fdb6f stored the number of features, and any output shape."""
        return cls(
            tuple(header.get("input_shape", [header["features"]])),
            tuple(header.get("output_shape", [])),
            header.get("temperature", 1.0),
            header.get("integrates_output", False),
        )
