"""The GP head of SNGP (Liu et al., 2020), on the features of a network that is already trained."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from pipeline.core.storage import Tensors
from pipeline.core.tensors import normal, random_rows, seeded, uniform, with_gradients
from pipeline.detection.scorers.scorer import Scorer
from pipeline.support.errors import require_count, require_positive

_ROWS_FOR_LENGTHSCALE = 500


@with_gradients
def softmax_weights(features: Tensor, y: Tensor, precision: float) -> Tensor:
    """The most probable weights of a softmax regression, of shape (features, classes), under a Gaussian prior."""
    x = features.float().clone()
    y = y.unique(return_inverse=True)[1]
    weights = x.new_zeros(x.shape[1], int(y.max()) + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = cross_entropy(x @ weights, y) + precision * weights.square().sum() / (2 * len(x))
        value.backward()
        return value

    optimiser.step(loss)
    return weights.detach().double()


@dataclass
class RandomFeatureGP(Scorer):
    """−log Σ exp(βᵀφ / √(1 + λ v)), which ranks as SNGP's Dempster-Shafer score does. Without classes, it is v.

    φ = √(2/D) cos(Wh/l + b) are D random features of the direction h, and v = s φᵀ(ΦᵀΦ + sI)⁻¹φ is their variance.
    β is fitted to the classes. l is `reach` times the median distance between training rows, s the `ridge`, and λ
    the `mean_field` factor. The network keeps its weights, so it lacks SNGP's spectral normalisation.
    """

    stable_name = "random_features"
    label = "random-feature GP"
    network_presets = {"sngp": {}}

    count: int = 1024
    reach: float = 1.0
    ridge: float = 0.01
    mean_field: float = 100.0

    def __post_init__(self) -> None:
        require_count("count", self.count)
        for name in ("reach", "ridge", "mean_field"):
            require_positive(name, getattr(self, name))

    def _random_features(self, features: Tensor, state: Tensors) -> Tensor:
        return math.sqrt(2 / self.count) * torch.addmm(state["phases"], normalize(features), state["waves"]).cos()

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        sample = normalize(features[random_rows(len(features), _ROWS_FOR_LENGTHSCALE, seed)])
        distance = float(torch.pdist(sample).median()) if len(sample) > 1 else 0.0
        lengthscale = self.reach * distance if distance else 1.0
        generator = seeded(seed)
        state = {"waves": normal(generator, features.shape[1], self.count) / lengthscale}
        state["phases"] = 2 * math.pi * uniform(generator, self.count)
        phi = self._random_features(features, state)
        identity = torch.eye(self.count, dtype=torch.float64)
        factor = torch.linalg.cholesky(phi.T @ phi / self.ridge + identity)
        state["root"] = torch.linalg.solve_triangular(factor, identity, upper=False).T.contiguous()
        if y is not None and not y.is_floating_point() and len(y.unique()) > 1:
            state["weights"] = softmax_weights(phi, y, self.ridge)
        return state

    def score(self, features: Tensor) -> Tensor:
        phi = self._random_features(features, self.state)
        variance = (phi @ self.state["root"]).square().sum(1)
        if "weights" not in self.state:
            return variance
        logits = phi @ self.state["weights"] / (1 + self.mean_field * variance[:, None]).sqrt()
        return -logits.logsumexp(1)
