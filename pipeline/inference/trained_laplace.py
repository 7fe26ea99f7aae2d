"""Training and then Laplace, as one inference function with the arguments of `exact_gp`."""

from typing import Any

from pipeline.inference.laplace import LastLayerLaplace, last_layer_laplace
from pipeline.inference.rgpr import RGPR, rgpr
from pipeline.inference.training import Recipe, train, trained_network
from pipeline.models.classifiers import as_architecture
from pipeline.models.likelihoods import Gaussian, Likelihood
from pipeline.tensors import as_training_data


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
    x, y = as_training_data(x, y, several_outputs=isinstance(likelihood, Gaussian))
    architecture, outputs = as_architecture(model), y[0].numel()
    precision = max(recipe.weight_decay, 1e-8) * len(x)
    if isinstance(likelihood, Gaussian):
        # The loss is the mean squared error, which is the NLL times 2σ² over the number of targets.
        precision *= outputs / (2 * likelihood.variance)
    else:
        y = (likelihood.targets(y) > 0).long()
    network = trained_network(architecture, x.shape[1:], outputs, train(architecture, x, y, outputs, recipe, seed))
    # In float64, a row's result does not depend on its batch even by rounding that a ranking could see.
    laplace = last_layer_laplace(network.double(), x, prior_precision=precision, likelihood=likelihood)
    return laplace if residual_variance is None else rgpr(laplace, x, variances=residual_variance)
