"""A GP's uncertainty, with its hyperparameters fitted."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.detection.scorers.scorer import FitReport
from pipeline.detection.scorers.uncertainty import PriorScorer
from pipeline.inference.gp.exact import ExactPosterior, exact_state, fitted_kernel, over_prior, require_room
from pipeline.inference.gp.hyperparameters import HOW_CHOSEN, chosen_kernel
from pipeline.inference.gp.inducing import InducingPosterior, inducing_gp
from pipeline.inference.method import FLOPS
from pipeline.inference.posterior import packed, packed_state, unpacked
from pipeline.inputs.tables.targets import regression_outputs
from pipeline.support.errors import require_choice, require_count
from pipeline.support.memory import require_memory


@dataclass
class GPScorer(PriorScorer):
    """The tie-free form of the posterior variance. Beyond `max_exact_rows`, it uses inducing points.

    `hyperparameters` is `fit` or `fixed`. `noise_variance` holds wherever the noise is not fitted.
    `relative` divides by the prior variance.
    """

    stable_name = "gp"

    hyperparameters: str = "fit"
    max_exact_rows: int = 10_000
    inducing_points: int = 512
    relative: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model.kernel()
        require_choice("hyperparameters", self.hyperparameters, ["fit", "fixed"])
        require_count("max_exact_rows", self.max_exact_rows, 0)
        require_count("inducing_points", self.inducing_points)

    def require_room(self, rows: int, others: int = 0) -> None:
        if rows <= self.max_exact_rows:
            require_room(rows, others + 2, "Set max_exact_rows below that number, to use inducing points.")
        else:
            size = 40 * min(rows, 4 * self.inducing_points) ** 2
            require_memory(size, f"choosing {self.inducing_points:,} inducing points", "Lower inducing_points.")

    def seconds(self, rows: int, queries: int) -> float:
        if rows <= self.max_exact_rows:
            return rows**2 * (rows / 3 + queries) / FLOPS
        return 10 * (rows + queries) * self.inducing_points**2 / FLOPS

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        self.require_room(len(features))
        outputs = regression_outputs(y, len(features))
        dimension = features.shape[1]
        kernel, noise, how = chosen_kernel(
            self.model, features, outputs, self.noise_variance, seed, is_fixed=self.hyperparameters == "fixed"
        )
        if len(features) <= self.max_exact_rows:
            state = packed_state(ExactPosterior, exact_state(kernel, features, outputs, noise), dimension)
        else:
            state = packed(inducing_gp(kernel, features, outputs, noise, self.inducing_points, seed), dimension)
        return state | {"how": json_tensor(how)}

    def prepare(self) -> None:
        self.gp: Any = unpacked(self.state, self.model)

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        prediction = self.gp.predict(features)
        if self.relative:
            prediction = over_prior(prediction, self.gp.kernel, features)
        return prediction.mean.reshape(len(features), -1), prediction.score

    def report(self) -> FitReport:
        noise = from_json_tensor(self.state["header"])["noise_variance"]
        fitted = self.model.hyperparameters(fitted_kernel(self.model, self.state)) | {"noise_variance": noise}
        notes = [f"The GPs' hyperparameters were {HOW_CHOSEN[from_json_tensor(self.state['how'])]}."]
        is_approximate = self.gp.stable_name == InducingPosterior.stable_name
        if is_approximate:
            notes.append(
                f"The GPs are approximate: the training rows exceed max_exact_rows ({self.max_exact_rows:,}), "
                f"so each uses up to {self.inducing_points} inducing points."
            )
        return FitReport(self.gp.diagnostics, fitted, notes, is_approximate, self.gp)
