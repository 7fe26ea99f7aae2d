"""The PAC-Bayes bound of a fit, as rows of metrics and their table."""

import math
from dataclasses import asdict, dataclass

from pipeline.analysis.pac import bound_and_evidence
from pipeline.analysis.quantities import BAYES_RISK, BOUND, KL, LOG_EVIDENCE, RISK
from pipeline.core.storage import Tensors, from_json_tensor, json_tensor
from pipeline.core.types import Dataset, Metric
from pipeline.inference.posterior import Posterior
from pipeline.stages.common.context import Context

BOUND_METRICS = [RISK, BAYES_RISK, KL, BOUND, LOG_EVIDENCE]
# On labels ±1.
LOSS_OF_ZERO = 1 - math.exp(-1)
_FROM_THE_EVIDENCE = [KL, BOUND, LOG_EVIDENCE]


def _bound_tensors(posterior: Posterior, *settings: float) -> Tensors:
    return {"terms": json_tensor(asdict(bound_and_evidence(posterior, *settings)))}  # type: ignore[arg-type]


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
        terms = from_json_tensor(tensors["terms"])
        self.is_estimate |= bool(terms["errors"])
        self.is_vacuous |= terms["bound"] >= 1
        self.loses_to_zero |= dataset.has_labels and terms["bound"] > LOSS_OF_ZERO
        self.warning = self.warning or terms["warning"].replace("temperatures", "stage.temperatures")
        # Under a closed form, a warning is about what the bound means. Its numbers are exact.
        has_poor_evidence = bool(terms["errors"] and terms["warning"])
        metrics = []
        for quantity in BOUND_METRICS:
            is_poor = has_poor_evidence and quantity in _FROM_THE_EVIDENCE
            converged = posterior.diagnostics.converged and not is_poor
            error = terms["errors"].get(quantity.name, math.nan)
            metrics.append(quantity.of(terms[quantity.name], error=error, converged=converged))
        return metrics

    def caption(self, spread: str = "") -> str:
        """`spread` says what a ± is, if not the estimate's error."""
        text = f"The PAC-Bayes bound (δ = {self.delta}, β = {self.beta}) and its parts"
        text += f": {spread}." if spread else "."
        if self.is_vacuous:
            text += " A bound of 1 or more says nothing, as the loss is at most 1."
        if self.loses_to_zero:
            text += f" One above {LOSS_OF_ZERO:.3f} is worse than always predicting zero."
        if self.is_estimate:
            text += " For a sampled network it is an estimate, from the evidence by annealed importance sampling."
            if not spread:
                text += " ± is its standard error."
        if self.warning:
            text += f" Where marked, {self.warning}." if self.is_estimate else f" Here {self.warning}."
        return text
