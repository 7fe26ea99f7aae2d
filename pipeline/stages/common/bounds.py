"""The PAC-Bayes bound of a fit, as rows of metrics and their table."""

import math
from dataclasses import asdict, dataclass

from pipeline.analysis.pac import bound_and_evidence
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.types import Dataset, Metric
from pipeline.inference.posterior import Posterior
from pipeline.stages.common.context import Context

BOUND_METRICS = ["risk", "bayes_risk", "kl", "bound", "log_evidence"]
# On labels ±1.
LOSS_OF_ZERO = 1 - math.exp(-1)
_FROM_THE_EVIDENCE = BOUND_METRICS[2:]


def _bound_tensors(posterior: Posterior, *settings: float) -> Tensors:
    return {"found": json_tensor(asdict(bound_and_evidence(posterior, *settings)))}  # type: ignore[arg-type]


@dataclass
class Bounds:
    """Gathers what the caption must say of all the fits that it has seen."""

    delta: float
    beta: float
    temperatures: int
    is_estimate: bool = False
    is_vacuous: bool = False
    loses_to_zero: bool = False
    warning: str = ""

    def rows(self, context: Context, posterior: Posterior, dataset: Dataset) -> list[Metric]:
        arguments = (posterior, self.delta, self.beta, self.temperatures, context.seed)
        is_slow = posterior.is_slow_on(dataset.x_train)
        tensors = context.cache.call(_bound_tensors, *arguments) if is_slow else _bound_tensors(*arguments)
        found = from_json_tensor(tensors["found"])
        self.is_estimate |= bool(found["errors"])
        self.is_vacuous |= found["bound"] >= 1
        self.loses_to_zero |= dataset.has_labels and found["bound"] > LOSS_OF_ZERO
        self.warning = self.warning or found["warning"].replace("temperatures", "stage.temperatures")
        # Under a closed form, a warning is about what the bound means. Its numbers are exact.
        is_poor = bool(found["errors"] and found["warning"])
        return [
            Metric(
                name,
                found[name],
                error=found["errors"].get(name, math.nan),
                converged=posterior.diagnostics.converged and not (is_poor and name in _FROM_THE_EVIDENCE),
            )
            for name in BOUND_METRICS
        ]

    def caption(self, spread: str = "") -> str:
        """`spread` says what a ± is, if not the estimate's error."""
        text = f"The PAC-Bayes bound (δ = {self.delta}, β = {self.beta}) and its parts{spread and ': '}{spread}."
        text += " A bound of 1 or more says nothing, as the loss is at most 1." * self.is_vacuous
        text += f" One above {LOSS_OF_ZERO:.3f} is worse than always predicting zero." * self.loses_to_zero
        if self.is_estimate:
            text += " For a sampled network it is an estimate, from the evidence by annealed importance sampling."
            text += "" if spread else " ± is its standard error."
        return f"{text} {'Where marked,' if self.is_estimate else 'Here'} {self.warning}." if self.warning else text
