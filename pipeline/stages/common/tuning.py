"""Choose an approximation's free settings by the likelihood of held-out targets. No OOD input has a say."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeVar

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.core.types import Dataset, Metric, Table
from pipeline.inference.approximate.descent import DivergenceError
from pipeline.inference.method import FunctionMethod, InferenceMethod
from pipeline.inference.posterior import Posterior, packed, unpacked
from pipeline.models.likelihoods import Gaussian, Likelihood
from pipeline.models.model import Model
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import normal_losses, rows
from pipeline.support.errors import InputError, require_count

# For each inference method by name, the values to try for some of its options.
Candidates = dict[str, dict[str, Sequence[float]]]
Pair = tuple[Tensor, Tensor]
Data = TypeVar("Data", bound=Dataset)
# A tuned fit that has not converged runs again, this many times as long.
_PATIENCE = 3


def validation_loss(posterior: Posterior, likelihood: Likelihood, y_train: Tensor, validation: Pair) -> float:
    """The mean of −log p(y | x). Under Gaussian noise, p is the normal with the predictive moments."""
    x, y = validation
    if isinstance(likelihood, Gaussian):
        return float(normal_losses(posterior.predict(x), y, likelihood.variance).mean())
    targets = likelihood.targets(torch.cat([y_train, y]))[len(y_train) :]
    return -float(likelihood.probability(posterior.moments_of(likelihood.mean, x).mean, targets).log().mean())


def _best_fit(
    methods: list[InferenceMethod], model: Model, train: Pair, likelihood: Likelihood, validation: Pair, seed: int
) -> Tensors:
    """With its place among the methods."""
    fits: list[tuple[float, int, Posterior]] = []
    for place, method in enumerate(methods):
        try:
            posterior = method.fit(model, *train, likelihood, seed, None)
        except DivergenceError:
            if fits or place < len(methods) - 1:
                continue
            raise
        loss = validation_loss(posterior, likelihood, train[1], validation)
        fits.append((math.inf if math.isnan(loss) else loss, place, posterior))
    _, place, posterior = min(fits)
    return packed(posterior, train[0].shape[1]) | {"place": torch.tensor(place)}


@dataclass(frozen=True)
class Tuner:
    """It takes `validation_size` of a data set's held-out points, and at most half."""

    candidates: Candidates
    validation_size: int

    def __post_init__(self) -> None:
        require_count("validation_size", self.validation_size)

    def split(self, dataset: Data) -> tuple[Data, Pair]:
        """The data set without the validation points, and those."""
        count = min(self.validation_size, len(dataset.x_test) // 2) if self.candidates else 0
        rest = replace(dataset, x_test=dataset.x_test[count:], y_test=dataset.y_test[count:])
        return rest, (dataset.x_test[:count], dataset.y_test[:count])

    @staticmethod
    def _is_free(context: Context, inference: str, option: str) -> bool:
        """An option that the user has set stays as it is."""
        own = "inference" if inference == context.inference else f"inferences.{inference}"
        return f"{own}.{option}" not in context.given_keys

    def _settings(self, context: Context, inference: str) -> list[dict[str, Any]]:
        candidates = self.candidates.get(inference) or {}
        free = {key: values for key, values in candidates.items() if self._is_free(context, inference, key)}
        return [dict(zip(free, values, strict=True)) for values in product(*free.values())]

    def fit(
        self, context: Context, model: Model, dataset: Dataset, validation: Pair, inference: str
    ) -> tuple[Posterior, list[Metric]]:
        """The best fit, and what was chosen for it. Later seeds keep the first one's choice, unless it diverges."""
        method, settings = context.method(inference), self._settings(context, inference)
        problem = (model, (dataset.x_train, dataset.y_train), context.likelihood)

        def best(method: FunctionMethod, settings: list[dict[str, Any]]) -> tuple[Posterior, dict[str, Any]]:
            methods = [replace(method, options=method.options | own) for own in settings]
            found = context.cache.call(_best_fit, methods, *problem, validation, context.cache.seed(inference, problem))
            return unpacked(found, model), settings[int(found["place"])]

        chosen: dict[str, Any]
        if settings == [{}]:
            posterior, chosen = context.quiet_fit(method, model, dataset), {}
        elif settings and isinstance(method, FunctionMethod) and set(settings[0]) <= set(method.options):
            case = (dataset.name, context.cache.fingerprint(model), inference)
            try:
                posterior, chosen = best(method, [context.tuned[case]] if case in context.tuned else settings)
            except DivergenceError:
                posterior, chosen = best(method, settings)
            context.tuned.setdefault(case, chosen)
            if "steps" in method.options and "steps" not in chosen and self._is_free(context, inference, "steps"):
                chosen = chosen | {"steps": method.options["steps"]}
                if not posterior.diagnostics.converged:
                    with suppress(DivergenceError):
                        posterior, chosen = best(method, [chosen | {"steps": _PATIENCE * chosen["steps"]}])
        else:
            raise InputError(f"tuning.{inference} must give some values for options that this method's config has")
        if not posterior.diagnostics.converged:
            context.note(f"Some fits by {method.label} have not converged. Tables mark their numbers with †.")
        return posterior, rows({f"chosen_{key}": value for key, value in chosen.items()}, is_detail=True)

    def table(self, keys: tuple[str, ...]) -> Table:
        names = dict.fromkeys(f"chosen_{key}" for own in self.candidates.values() for key in own or {})
        caption = (
            "The settings that the first seed's validation likelihood chose. "
            f"A fit that had not converged ran again with {_PATIENCE} times the steps."
        )
        return Table(caption, list(names | dict.fromkeys(["chosen_steps"] if names else [])), keys)
