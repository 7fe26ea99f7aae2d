"""Training and then Laplace, as one inference function with the arguments of `exact_gp`."""

import math
from typing import Any

from torch import Tensor

from pipeline.core.tensors import as_training_data, one_thread, with_gradients
from pipeline.inference.method import FLOPS, FunctionMethod, method_of
from pipeline.inference.trained.laplace import LastLayerLaplace, last_layer_laplace
from pipeline.inference.trained.rgpr import RGPR, rgpr
from pipeline.inference.trained.training import Recipe, train, trained_network
from pipeline.models.kernel_models import as_model
from pipeline.models.likelihoods import Likelihood
from pipeline.models.model import Model
from pipeline.support.errors import MismatchError


@with_gradients
@one_thread()
def trained_laplace(
    model: Any,
    x: Any,
    y: Any,
    likelihood: Likelihood,
    *,
    recipe: Recipe,
    residual_variance: float | None = None,
    seed: int = 0,
) -> LastLayerLaplace | RGPR:
    """The prior precision is the one that the weight decay implies. `residual_variance` adds RGPR with that σₗ²."""
    noise = likelihood.noise_variance
    x, y = as_training_data(x, y, several_outputs=noise is not None)
    architecture = as_model(model).architecture()
    outputs = y[0].numel()
    precision = max(recipe.weight_decay, 1e-8) * len(x)
    if noise is not None:
        # The loss is the mean squared error, which is the NLL times 2σ² over the number of targets.
        precision *= outputs / (2 * noise)
    else:
        labels = likelihood.targets(y)
        y = labels.argmax(1) if labels.ndim > 1 else (labels > 0).long()
        outputs = labels[0].numel()
    trained = train(architecture, x, y, outputs, recipe, seed)
    network = trained_network(architecture, x.shape[1:], outputs, trained)
    # In float64, a row's result does not depend on its batch even by rounding that a ranking could see.
    laplace = last_layer_laplace(network.double(), x, prior_precision=precision, likelihood=likelihood)
    return laplace if residual_variance is None else rgpr(laplace, x, variances=residual_variance)


@method_of(trained_laplace)
class LaplaceMethod(FunctionMethod):
    stable_name = "trained_laplace"
    is_cached = takes_several_outputs = True

    @property
    def label(self) -> str:  # type: ignore[override]
        return "Laplace" if self.options.get("residual_variance") is None else "RGPR"

    def check(self, model: Model, likelihood: Likelihood) -> None:
        model.architecture()
        # An image classifier cannot take plain vectors.
        model.require_weights()

    def run_options(self, seed: int, probes: Tensor | None) -> dict[str, Any]:
        return {"seed": seed}

    def seconds(self, model: Model, points: int, features: int) -> float:
        recipe = self.options["recipe"]
        try:
            weights = model.network().weight_count(features)
        except MismatchError:
            # A module's cost is not known before it runs.
            weights = 0
        return recipe.epochs * (1e-3 * math.ceil(points / recipe.batch_size) + 6 * points * weights / FLOPS)
