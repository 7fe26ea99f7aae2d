"""The uncertainty of a local GP: the default."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from pipeline.core.storage import Tensors, from_json_tensor, prefixed, section
from pipeline.core.tensors import random_rows
from pipeline.detection.scorers.gaussian_process import GPScorer
from pipeline.detection.scorers.scorer import Call, Scorer, directly
from pipeline.inference.gp.hyperparameters import ROWS_FOR_LENGTHSCALE, started_kernel
from pipeline.inference.gp.local import LocalPosterior, local_gp
from pipeline.inference.posterior import packed
from pipeline.kernels.standard import rbf_kernel, squared_norms
from pipeline.models.kernel_models import as_model
from pipeline.models.likelihoods import Gaussian
from pipeline.support.errors import require_count, require_positive

_PREDICTED_AT_ONCE = 256


@dataclass
class LocalGPScorer(Scorer):
    """−log(k*ᵀA⁻¹k*) under an RBF kernel, on a row's nearest training rows other than itself.

    A length scale that predicts well is too long to detect well. So unless it is given, this one is `reach` times
    the median distance to the √n-th nearest row. A target is predicted by a second GP on all rows,
    which `max_exact_rows` and `inducing_points` are for.
    """

    stable_name = "local"
    is_prior = is_cross_calibrated = True

    neighbours: int = 32
    noise_variance: float = 0.03
    reach: float = 2.0
    lengthscale: float | None = None
    max_exact_rows: int = 10_000
    inducing_points: int = 512

    def __post_init__(self) -> None:
        require_count("neighbours", self.neighbours)
        require_positive("noise_variance", self.noise_variance)
        require_positive("reach", self.reach)

    @property
    def _predictor(self) -> GPScorer:
        return GPScorer(
            as_model(rbf_kernel()), max_exact_rows=self.max_exact_rows, inducing_points=self.inducing_points
        )

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        if self.lengthscale is None:
            some = features[random_rows(len(features), ROWS_FOR_LENGTHSCALE, seed)]
            kernel = rbf_kernel(self.reach * started_kernel(as_model(rbf_kernel()), some).lengthscale.item())
        else:
            kernel = rbf_kernel(self.lengthscale)
        zeros, likelihood = features.new_zeros(len(features)), Gaussian(self.noise_variance)
        return packed(local_gp(kernel, features, zeros, likelihood, self.neighbours), features.shape[1])

    def fit(self, features: Tensor, y: Tensor | None = None, seed: int = 0, call: Call = directly) -> Self:
        state = self.learn(features, None, seed)
        if y is not None:
            gp: Any = self._predictor.fit(features, y, seed, call).gp
            points, weights = gp.expansion()
            mean = {"points": points, "weights": weights.reshape(len(points), -1), "lengthscale": gp.kernel.lengthscale}
            state |= prefixed("mean", mean)
        return self.with_state(state)

    def prepare(self) -> None:
        header = from_json_tensor(self.state["header"])
        self.local = LocalPosterior.restored(self.state, header, as_model(rbf_kernel()))
        if mean := section("mean", self.state):
            self._centre = mean["points"].mean(0)
            self._points = (mean["points"] - self._centre) / mean["lengthscale"]
            self._norms = squared_norms(self._points)

    def score(self, features: Tensor) -> Tensor:
        return self.local.given(features, self.local.nearest(features, as_new=True)).score

    def _mean(self, features: Tensor) -> Tensor:
        """Σᵢ wᵢ k(x, pᵢ), with the points' share of the distances worked out beforehand."""
        x = (features - self._centre) / self.state["mean/lengthscale"]
        exponents = (x @ self._points.T).sub_(self._norms / 2).sub_(squared_norms(x)[:, None] / 2)
        return exponents.clamp_(-200, 0).exp_() @ self.state["mean/weights"]

    def outputs(self, features: Tensor) -> tuple[Tensor | None, Tensor]:
        if "mean/points" not in self.state:
            return None, self.score(features)
        return torch.cat([self._mean(rows) for rows in features.split(_PREDICTED_AT_ONCE)]), self.score(features)

    def for_folds(self) -> Self:
        return replace(self, lengthscale=float(self.local.kernel.lengthscale))

    def reported(self) -> dict[str, float]:
        return {"lengthscale": float(self.local.kernel.lengthscale), "noise_variance": self.noise_variance}

    def estimator_arguments(self) -> dict[str, Any]:
        is_default = self == LocalGPScorer(noise_variance=self.noise_variance)
        return {"noise_variance": self.noise_variance} if is_default else {"model": replace(self)}
