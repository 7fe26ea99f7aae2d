"""A Kronecker-factored Laplace approximation of a network's last layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from pipeline.core.storage import Tensors, save_tensors
from pipeline.core.tensors import cpu_float64, with_gradients
from pipeline.inference.latent import Latent, as_logits, joined_targets, require_one_class
from pipeline.inference.posterior import CLOSED_FORM, State
from pipeline.inference.trained.latent_posterior import LatentPosterior
from pipeline.inference.trained.training import build_network
from pipeline.models.likelihoods import Likelihood, require_likelihood
from pipeline.models.model import Model
from pipeline.networks.activations import Batches, TappedNetwork
from pipeline.networks.hooks import Tap, Visit
from pipeline.support.errors import require_positive

KIND = "network posterior"
PRECISIONS = torch.logspace(-4, 5, 37, dtype=torch.float64).tolist()
# Of the largest second moment.
_DEAD_SHARE = 1e-24
_FACTORS = ("feature_values", "feature_basis", "output_values", "output_basis")


def _with_bias(tapped: TappedNetwork, features: Tensor) -> Tensor:
    return torch.nn.functional.pad(features, (0, 1), value=1.0) if tapped.has_bias else features


def spectrum(factor: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues and eigenvectors of a second moment. A unit that is zero but for rounding is left as it is.

    Weight decay shrinks dead units through hundreds of orders of magnitude, on which `eigh` may not converge.
    """
    live = (factor.diagonal() > _DEAD_SHARE * factor.diagonal().max()).nonzero()[:, 0]
    values = factor.new_zeros(len(factor))
    basis = torch.eye(len(factor), dtype=factor.dtype)
    values[live], basis[live[:, None], live] = torch.linalg.eigh(factor[live[:, None], live])
    return values.clamp_min(0), basis


@dataclass(frozen=True, eq=False)
class LastLayerLaplace(LatentPosterior):
    """The head's weights have precision G ⊗ A + τI, with A = Σₙ φφᵀ and G the mean Hessian in the outputs.

    With A = V diag(a) Vᵀ and G = U diag(g) Uᵀ, the outputs have covariance U diag(s) Uᵀ, where
    sⱼ = Σᵢ (Vᵀφ)ᵢ² / (aᵢgⱼ + τ). No matrix larger than A or G is formed.
    """

    stable_name = "laplace"
    diagnostics = CLOSED_FORM

    tapped: TappedNetwork
    feature_values: Tensor
    feature_basis: Tensor
    output_values: Tensor
    output_basis: Tensor
    prior_precision: float
    noise_variance: float | None = field()

    def _project(self, x: Any, taps: Sequence[Tap] = (), visit: Visit | None = None) -> tuple[Tensor, Tensor]:
        features, outputs = self.tapped.run(x, taps, visit)
        return outputs, self._projections(features)

    def _projections(self, features: Tensor) -> Tensor:
        return (_with_bias(self.tapped, features) @ self.feature_basis).square_()

    def latent_of_features(self, features: Tensor, outputs: Tensor) -> Latent:
        """From the head's inputs and outputs, if the network has run already."""
        return self._latent(outputs, self._projections(features))

    def _latent(self, outputs: Tensor, projections: Tensor) -> Latent:
        precisions = torch.outer(self.feature_values, self.output_values).add_(self.prior_precision)
        return Latent(outputs, projections @ precisions.reciprocal_(), self.output_basis)

    def latent_of_batch(self, x: Any, taps: Sequence[Tap] = (), visit: Visit | None = None) -> Latent:
        return self._latent(*self._project(x, taps, visit))

    def batches(self, data: Any) -> Batches:
        return self.tapped.batches(data)

    def hidden_taps(self, layers: str | Sequence[str], example: Any) -> list[Tap]:
        return self.tapped.hidden_taps(layers, example)

    def tuned(self, validation: Any) -> "LastLayerLaplace":
        """With the prior precision, on a logarithmic grid, that has the least validation NLL."""
        batches = [(*self._project(x), y) for x, y in self.batches(validation)]
        batch_outputs, batch_projections, batch_targets = zip(*batches, strict=True)
        outputs = torch.cat(batch_outputs)
        projections = torch.cat(batch_projections)
        y = joined_targets(batch_targets)

        def loss(fit: LastLayerLaplace) -> float:
            return float(fit._latent(outputs, projections).negative_log_likelihood(y, self.noise_variance))

        return min((replace(self, prior_precision=precision) for precision in PRECISIONS), key=loss)

    def by_evidence(self) -> "LastLayerLaplace":
        """With the prior precision τ that maximises the marginal likelihood, which needs no held-out data.

        Its logarithm is, but for a constant, −τ‖w‖²/2 − Σᵢⱼ log(1 + aᵢgⱼ/τ)/2, with w the head's weights.
        """
        head = self.tapped.head_layer
        squared_norm = sum(float(cpu_float64(weights.detach()).square().sum()) for weights in head.parameters())
        curvatures = torch.outer(self.feature_values, self.output_values)

        def loss(log_precision: float) -> float:
            precision = math.exp(log_precision)
            return precision * squared_norm + float((curvatures / precision).log1p().sum())

        limits = math.log(PRECISIONS[0]), math.log(PRECISIONS[-1])
        return replace(self, prior_precision=math.exp(minimize_scalar(loss, bounds=limits, method="bounded").x))

    def state(self) -> State:
        tensors, header = self.tapped.state()
        numbers = {"prior_precision": self.prior_precision, "noise_variance": self.noise_variance}
        return {name: getattr(self, name) for name in _FACTORS} | tensors, header | numbers

    def state_with_network(self) -> State:
        return self.state()

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> "LastLayerLaplace":
        network = build_network(model.architecture(), [header["features"]], len(tensors["output_values"]), "cpu")
        return cls.around(network, tensors, header)

    @classmethod
    def around(cls, network: nn.Module, tensors: Tensors, header: dict[str, Any]) -> "LastLayerLaplace":
        values: dict[str, Any] = {name: tensors[name] for name in _FACTORS}
        values |= {key: header[key] for key in ("prior_precision", "noise_variance")}
        return cls(TappedNetwork.restored(network, tensors, header), **values)

    def save(self, path: str | Path) -> None:
        """One safetensors file, with the network's weights. `load_posterior` reads it."""
        save_tensors(path, KIND, *self.state())


@with_gradients
def last_layer_laplace(
    network: nn.Module,
    train: Any,
    *,
    validation: Any = None,
    prior_precision: float | None = None,
    likelihood: Likelihood | None = None,
) -> LastLayerLaplace:
    """Make the last linear layer of a trained network Bayesian, by a Kronecker-factored Laplace approximation.

    Parameters
    ----------
    network : torch.nn.Module
        It must end in a linear layer. It is referred to and not copied, so fit again after training it further.
    train : tensor, tuple, dict or DataLoader
        The inputs that it was trained on, of shape (inputs, …).
    validation : tuple, dict or DataLoader, optional
        Held-out inputs with targets, whose likelihood then chooses the prior precision.
    prior_precision : float, optional
        Of the layer's weights. Without it and without `validation`, it is 1.
    likelihood : Gaussian, optional
        For regression. By default the outputs are logits.

    Returns
    -------
    Posterior
        With `probabilities(x)` of shape (inputs, classes), `predict(x)` for the outputs' moments, and `save(path)`.
    """
    if prior_precision is not None:
        require_positive("prior_precision", prior_precision)
    noise = None
    if likelihood is not None:
        require_likelihood(likelihood)
        noise = likelihood.noise_variance
    tapped, example, stream = TappedNetwork.with_batches(network, train)
    features, outputs = tapped.run(example)
    size = features.shape[1] + 1 if tapped.has_bias else features.shape[1]
    classes = outputs.shape[1]
    count = 0
    feature_factor = features.new_zeros(size, size)
    output_factor = features.new_zeros(classes, classes)
    for x, y in stream:
        features, outputs = tapped.run(x)
        features = _with_bias(tapped, features)
        count += len(x)
        feature_factor.addmm_(features.T, features)
        if noise is None:
            require_one_class(y, classes)
            # The softmax's Hessian is diag(p) − ppᵀ, whatever the label.
            probabilities = as_logits(outputs).softmax(1)[:, -classes:]
            output_factor.addmm_(probabilities.T, probabilities, alpha=-1).diagonal().add_(probabilities.sum(0))
        else:
            output_factor.diagonal().add_(len(x) / noise)
    a, feature_basis = spectrum(feature_factor)
    g, output_basis = torch.linalg.eigh(output_factor.div_(count))
    # One layout, as after loading, gives the same rounding.
    factors = (a, feature_basis, g.clamp_min(0), output_basis.contiguous())
    fit = LastLayerLaplace(tapped, *factors, float(prior_precision or 1), noise)
    return fit.tuned(validation) if validation is not None and prior_precision is None else fit
