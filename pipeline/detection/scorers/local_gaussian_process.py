"""The uncertainty of a local GP: the default."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.core.storage import Tensors, from_json_tensor
from pipeline.core.tensors import random_rows
from pipeline.detection.scorers.scorer import FitReport, Scorer
from pipeline.inference.gp.hyperparameters import ROWS_FOR_LENGTHSCALE, started_kernel
from pipeline.inference.gp.local import LocalPosterior, local_gp
from pipeline.inference.posterior import packed
from pipeline.kernels.standard import rbf_kernel
from pipeline.models.kernel_models import as_model
from pipeline.models.likelihoods import Gaussian
from pipeline.support.errors import require_count, require_positive


@dataclass
class LocalGPScorer(Scorer):
    """−log(k*ᵀA⁻¹k*) under an RBF kernel, on a row's nearest training rows other than itself.

    A length scale that predicts well is too long to detect well. So unless it is given, this one is `reach` times
    the median distance to the √n-th nearest row.
    """

    stable_name, label = "local", "local GP"
    presets = {"local": {}}

    neighbours: int = 32
    noise_variance: float = 0.03
    reach: float = 2.0
    lengthscale: float | None = None

    def __post_init__(self) -> None:
        require_count("neighbours", self.neighbours)
        require_positive("noise_variance", self.noise_variance)
        require_positive("reach", self.reach)

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        if self.lengthscale is None:
            some = features[random_rows(len(features), ROWS_FOR_LENGTHSCALE, seed)]
            kernel = rbf_kernel(self.reach * started_kernel(as_model(rbf_kernel()), some).lengthscale.item())
        else:
            kernel = rbf_kernel(self.lengthscale)
        zeros, likelihood = features.new_zeros(len(features)), Gaussian(self.noise_variance)
        return packed(local_gp(kernel, features, zeros, likelihood, self.neighbours), features.shape[1])

    def prepare(self) -> None:
        header = from_json_tensor(self.state["header"])
        self.local = LocalPosterior.restored(self.state, header, as_model(rbf_kernel()))

    def score(self, features: Tensor) -> Tensor:
        return self.local.given(features, self.local.nearest(features, as_new=True)).score

    def report(self) -> FitReport:
        fitted = {"lengthscale": float(self.local.kernel.lengthscale), "noise_variance": self.noise_variance}
        return FitReport(hyperparameters=fitted)
