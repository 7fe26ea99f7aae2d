"""A fully connected network as a torch module, with or without the modern blocks."""

from torch import Tensor, nn

from pipeline.kernels.expectations import Function
from pipeline.models.activations import Activation, as_activation
from pipeline.support.errors import require_count


class Perceptron(nn.Module):
    """Each hidden layer is x ↦ h(Wx + b), with any `layer_norm` before h. With `residual`, all but the first add x.

    Its first layer takes its size from the data.
    """

    def __init__(
        self,
        activation: str | Function | Activation = "relu",
        depth: int = 1,
        width: int = 100,
        outputs: int = 1,
        layer_norm: bool = False,
        residual: bool = False,
    ) -> None:
        super().__init__()
        require_count("depth", depth, 2 if residual else 1)
        require_count("width", width)
        self.activation = as_activation(activation).function
        self.residual = residual
        self.hidden = nn.ModuleList([nn.LazyLinear(width), *(nn.Linear(width, width) for _ in range(depth - 1))])
        self.norms = nn.ModuleList(nn.LayerNorm(width) if layer_norm else nn.Identity() for _ in range(depth))
        self.output = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        for place, (layer, norm) in enumerate(zip(self.hidden, self.norms, strict=True)):
            units = self.activation(norm(layer(x)))
            x = x + units if self.residual and place else units
        return self.output(x)
