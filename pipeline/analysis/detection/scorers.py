"""Fit a method to encoded rows as plain tensors, and build its predictor from them.

A fresh detector and a loaded one take the same road from the tensors, and so cannot differ.
"""

import inspect
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pipeline.analysis.baselines import Mahalanobis, NearestNeighbours
from pipeline.analysis.detection.model_names import BASELINES
from pipeline.analysis.detection.targets import class_indices
from pipeline.errors import InputError, require_choice, require_count, require_positive
from pipeline.inference.diagnostics import Diagnostics
from pipeline.inference.exact import exact_gp, require_room
from pipeline.inference.hyperparameters import maximise_evidence, with_local_lengthscale
from pipeline.inference.inducing import InducingPosterior, inducing_gp
from pipeline.inference.laplace import LastLayerLaplace
from pipeline.inference.rgpr import RGPR, posterior_from_state
from pipeline.inference.sampled import SampledPosterior
from pipeline.inference.training import build_network
from pipeline.memory import require_memory
from pipeline.models.classifiers import as_architecture
from pipeline.models.likelihoods import Gaussian
from pipeline.models.network import as_kernel
from pipeline.storage import Tensors, from_json_tensor, json_tensor, prefixed, section
from pipeline.tensors import random_rows
from pipeline.types import Predictive

Predictor = Callable[[Tensor], Predictive]
Fitted = tuple[dict[str, Any], Tensors]

_ROWS_FOR_HYPERPARAMETERS = 1000


@dataclass(frozen=True)
class Settings:
    """`hyperparameters` is `fit` or `fixed`. `noise_variance` holds wherever the noise is not fitted."""

    hyperparameters: str = "fit"
    noise_variance: float = 0.1
    max_exact_rows: int = 10_000
    inducing_points: int = 512
    neighbours: int = 5

    def __post_init__(self) -> None:
        require_choice("hyperparameters", self.hyperparameters, ["fit", "fixed"])
        require_positive("noise_variance", self.noise_variance)
        require_count("max_exact_rows", self.max_exact_rows, 0)
        require_count("inducing_points", self.inducing_points)
        require_count("neighbours", self.neighbours)

    def require_room(self, rows: int, posteriors: int = 1) -> None:
        if rows <= self.max_exact_rows:
            require_room(rows, posteriors + 1, "Set max_exact_rows below that number, to use inducing points.")
        else:
            count = min(rows, 6 * self.inducing_points)
            require_memory(
                40 * count**2, f"choosing {self.inducing_points:,} inducing points", "Lower inducing_points."
            )


def _fit_gp(model: Any, x: Tensor, y: Tensor, settings: Settings, seed: int) -> Fitted:
    settings.require_room(len(x))
    kernel, noise, how = as_kernel(model), settings.noise_variance, "fixed"
    if settings.hyperparameters == "fit":
        rows = random_rows(len(x), _ROWS_FOR_HYPERPARAMETERS, seed)
        kernel, how = with_local_lengthscale(kernel, x[rows]), "heuristic"
        if (y[rows] != y[rows[0]]).any():
            (kernel, noise), how = maximise_evidence(kernel, x[rows], y[rows]), "marginal likelihood"
    about, tensors = {"noise_variance": noise, "hyperparameters": how}, prefixed("kernel", kernel.state_dict())
    if len(x) <= settings.max_exact_rows:
        return about | {"kind": "exact"}, tensors | {"x": x, "y": y}
    fit = inducing_gp(kernel, x, y, noise, settings.inducing_points, seed)
    return about | {"kind": "inducing"}, tensors | {"points": fit.points, "weights": fit.weights, "factor": fit.factor}


def _fit_baseline(name: str, x: Tensor, y: Tensor, has_classes: bool, settings: Settings) -> Fitted:
    if name == "knn":
        return {"kind": name, "neighbours": settings.neighbours}, {"x": x, "y": y}
    labels = class_indices(y) if has_classes else torch.zeros(len(x), dtype=torch.long)
    fit = Mahalanobis.fit(x, labels)
    # The same Gaussians predict: by the nearest class, or by the target's mean given the input.
    outputs = torch.stack([y[labels == label].mean(0) for label in labels.unique()])
    slope = fit.whitening @ (fit.whitening.T @ ((x - x.mean(0)).T @ y)) * (not has_classes) / len(x)
    return {"kind": name}, {"means": fit.means, "whitening": fit.whitening, "outputs": outputs, "slope": slope}


def _fit_network(model: Any, inference: Callable[..., Any], x: Tensor, y: Tensor, noise: float, seed: int) -> Fitted:
    options = {"seed": seed} if "seed" in inspect.signature(inference).parameters else {}
    # The samplers take one output at a time.
    is_trained = "recipe" in inspect.signature(inference).parameters
    fits = [inference(model, x, part, Gaussian(noise), **options) for part in ([y] if is_trained else y.T)]
    about: dict[str, Any] = {"noise_variance": noise, "features": x.shape[1], "outputs": y.shape[1]}
    if isinstance(fits[0], LastLayerLaplace | RGPR):
        tensors, header = fits[0].state()
        return about | {"kind": "laplace", "header": header}, tensors
    if not isinstance(fits[0], SampledPosterior):
        raise InputError("a detector's inference must be hmc or nuts; leave it out for a GP")
    about |= {"kind": "sampled", "converged": all(fit.diagnostics.converged for fit in fits)}
    about["diagnostics"] = [astuple(fit.diagnostics) for fit in fits]
    return about, {"weights": torch.stack([fit.weights for fit in fits])}


def fit_tensors(
    model: Any, inference: Callable[..., Any] | None, x: Tensor, y: Tensor, task: str, settings: Settings, seed: int
) -> Tensors:
    """The entry `about` holds the plain values, such as which kind of fit this is."""
    if model in BASELINES:
        about, tensors = _fit_baseline(model, x, y, task == "classification", settings)
    elif inference is None:
        about, tensors = _fit_gp(model, x, y, settings, seed)
    elif task == "none":
        raise InputError("a finite network needs a target to learn")
    else:
        about, tensors = _fit_network(model, inference, x, y, settings.noise_variance, seed)
    return tensors | {"about": json_tensor(about)}


def fitted_kernel(model: Any, tensors: Tensors) -> Kernel:
    kernel = as_kernel(model)
    try:
        kernel.load_state_dict(section("kernel", tensors))
    except RuntimeError as error:
        raise InputError(f"this model is not the one that was fitted: {error}") from error
    return kernel


def build_predictor(model: Any, tensors: Tensors) -> Predictor:
    """Means have one column an output. The baselines give their score in place of a variance."""
    about = from_json_tensor(tensors["about"])
    kind = about["kind"]
    if kind == "exact":
        likelihood = Gaussian(about["noise_variance"])
        return exact_gp(fitted_kernel(model, tensors), tensors["x"], tensors["y"], likelihood).predict
    if kind == "inducing":
        parts = (tensors[name].contiguous() for name in ("points", "weights", "factor"))
        return InducingPosterior(fitted_kernel(model, tensors), *parts).predict
    if kind == "laplace":
        network = build_network(as_architecture(model), [about["features"]], about["outputs"], "cpu")
        return posterior_from_state(tensors, about["header"], network).predict
    if kind == "sampled":
        return _sampled_predictor(model, about, tensors["weights"])
    if kind == "knn":
        return _neighbour_predictor(NearestNeighbours(tensors["x"], about["neighbours"]), tensors["y"])
    return _gaussian_predictor(
        Mahalanobis(tensors["means"], tensors["whitening"]), tensors["outputs"], tensors["slope"]
    )


def _sampled_predictor(model: Any, about: dict[str, Any], weights: Tensor) -> Predictor:
    likelihood = Gaussian(about["noise_variance"])
    fits = [
        SampledPosterior(model, likelihood, about["features"], draws, Diagnostics(*diagnostics), None)
        for draws, diagnostics in zip(weights, about["diagnostics"], strict=True)
    ]

    def predict(x: Tensor) -> Predictive:
        outputs = [fit.predict(x) for fit in fits]
        variance = torch.stack([output.variance for output in outputs]).mean(0)
        return Predictive(torch.stack([output.mean for output in outputs], 1), variance, variance)

    return predict


def _neighbour_predictor(neighbours: NearestNeighbours, y: Tensor) -> Predictor:
    def predict(x: Tensor) -> Predictive:
        score, indices = neighbours.search(x)
        return Predictive(y[indices].mean(1), score, score)

    return predict


def _gaussian_predictor(fit: Mahalanobis, outputs: Tensor, slope: Tensor) -> Predictor:
    def predict(x: Tensor) -> Predictive:
        score, nearest = fit.distances(x).min(1)
        return Predictive(outputs[nearest] + (x - fit.means[0]) @ slope, score, score)

    return predict
