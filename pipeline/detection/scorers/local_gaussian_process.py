"""The uncertainty of a local GP."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.tensors import as_inputs, random_rows
from pipeline.detection.scorers.scorer import FitReport, Scorer
from pipeline.inference.gp.exact import fitted_kernel
from pipeline.inference.gp.hyperparameters import ROWS_FOR_LENGTHSCALE, neighbour_distance
from pipeline.inference.gp.neighbourhoods import Neighbourhoods, distinct_rows, rbf_correlations, whitened_by
from pipeline.kernels.standard import rbf_kernel, squared_norms
from pipeline.models.kernel_models import as_model
from pipeline.support.errors import require_count, require_positive


@dataclass
class LocalGPScorer(Scorer):
    """−log(k*ᵀA⁻¹k*) under an RBF kernel, on a row's nearest training rows other than itself.

    A length scale that predicts well is too long to detect well. So unless it is given, this one is `reach` times
    the median distance to the √n-th nearest row.
    """

    stable_name = "local"
    label = "local GP"
    presets = {"local": {}}

    neighbours: int = 32
    noise_variance: float = 0.03
    reach: float = 2.0
    lengthscale: float | None = None

    def __post_init__(self) -> None:
        require_count("neighbours", self.neighbours)
        require_positive("noise_variance", self.noise_variance)
        require_positive("reach", self.reach)
        if self.lengthscale is not None:
            require_positive("lengthscale", self.lengthscale)

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        lengthscale = self.lengthscale
        if lengthscale is None:
            sample = features[random_rows(len(features), ROWS_FOR_LENGTHSCALE, seed)]
            lengthscale = self.reach * (neighbour_distance(sample) or 1.0)
        x, _, counts = distinct_rows(as_inputs(features))
        return {"x": x, "counts": counts, "lengthscale": x.new_tensor(lengthscale)}

    def prepare(self) -> None:
        self._neighbourhoods = Neighbourhoods(self.state["x"], self.state["counts"], self.neighbours)
        if "lengthscale" not in self.state:
            # Earlier formats hold a whole posterior, with its kernel.
            self.state["lengthscale"] = fitted_kernel(as_model(rbf_kernel()), self.state).lengthscale.detach().squeeze()

    def _score(self, x: Tensor, nearest: Tensor) -> Tensor:
        """`local_gp`'s score, without a kernel object: a detector fits dozens of these, and those are slow to build."""
        matrix, cross, peak = rbf_correlations(x[:, None], self._neighbourhoods.at(nearest), self.state["lengthscale"])
        whitened = whitened_by(matrix, self.noise_variance / self.state["counts"][nearest], cross)
        return -2 * peak - squared_norms(whitened[..., 0]).log()

    def score(self, features: Tensor) -> Tensor:
        nearest = self._neighbourhoods.nearest(features, as_new=True)
        size = self._neighbourhoods.inputs_at_once
        return torch.cat(list(map(self._score, features.split(size), nearest.split(size))))

    def twin(self) -> "LocalGPScorer":
        return replace(self, lengthscale=float(self.state["lengthscale"]))

    def report(self) -> FitReport:
        fitted = {"lengthscale": float(self.state["lengthscale"]), "noise_variance": self.noise_variance}
        return FitReport(hyperparameters=fitted)
