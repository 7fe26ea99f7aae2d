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
from pipeline.core.types import Dataset, Metric, Quantity, Table
from pipeline.inference.approximate.descent import DivergenceError
from pipeline.inference.method import FunctionMethod, InferenceMethod
from pipeline.inference.posterior import Posterior, packed, unpacked
from pipeline.models.likelihoods import Gaussian, Likelihood
from pipeline.models.model import Model
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import normal_losses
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
        noise = posterior.noise_variance or likelihood.noise_variance
        return float(normal_losses(posterior.predict(x), y, noise).mean())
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


def _chosen(option: str) -> Quantity:
    return Quantity(f"chosen_{option}")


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
        node = "inference" if inference == context.inference else f"inferences.{inference}"
        return f"{node}.{option}" not in context.given_keys

    def _settings(self, context: Context, inference: str) -> list[dict[str, Any]]:
        candidates = self.candidates.get(inference) or {}
        free = {key: values for key, values in candidates.items() if self._is_free(context, inference, key)}
        return [dict(zip(free, values, strict=True)) for values in product(*free.values())]

    def _tuned_fit(
        self, context: Context, model: Model, dataset: Dataset, validation: Pair, inference: str
    ) -> tuple[Posterior, dict[str, Any]]:
        method = context.method(inference)
        settings = self._settings(context, inference)
        if settings == [{}]:
            return context.quiet_fit(method, model, dataset), {}
        if not (settings and isinstance(method, FunctionMethod) and set(settings[0]) <= set(method.options)):
            raise InputError(f"tuning.{inference} must give some values for options that this method's config has")
        problem = (model, (dataset.x_train, dataset.y_train), context.likelihood)
        seed = context.cache.seed(inference, problem)

        def best_of(tried: list[dict[str, Any]]) -> tuple[Posterior, dict[str, Any]]:
            methods = [replace(method, options=method.options | options) for options in tried]
            tensors = context.cache.call(_best_fit, methods, *problem, validation, seed)
            return unpacked(tensors, model), tried[int(tensors["place"])]

        case = (dataset.name, context.cache.fingerprint(model), inference)
        try:
            posterior, chosen = best_of([context.tuned[case]] if case in context.tuned else settings)
        except DivergenceError:
            posterior, chosen = best_of(settings)
        context.tuned.setdefault(case, chosen)
        if "steps" in method.options and "steps" not in chosen and self._is_free(context, inference, "steps"):
            chosen = chosen | {"steps": method.options["steps"]}
            if not posterior.diagnostics.converged:
                with suppress(DivergenceError):
                    posterior, chosen = best_of([chosen | {"steps": _PATIENCE * chosen["steps"]}])
        return posterior, chosen

    def fit(
        self, context: Context, model: Model, dataset: Dataset, validation: Pair, inference: str
    ) -> tuple[Posterior, list[Metric]]:
        """The best fit, and what was chosen for it. Later seeds keep the first one's choice, unless it diverges."""
        posterior, chosen = self._tuned_fit(context, model, dataset, validation, inference)
        if not posterior.diagnostics.converged:
            label = context.method(inference).label
            context.note(f"Some fits by {label} have not converged. Tables mark their numbers with †.")
        return posterior, [_chosen(option).of(value, is_detail=True) for option, value in chosen.items()]

    def table(self, keys: tuple[str, ...]) -> Table:
        options = [option for candidates in self.candidates.values() for option in candidates or {}]
        if options:
            options.append("steps")
        caption = (
            "The settings that the first seed's validation likelihood chose. "
            f"A fit that had not converged ran again with {_PATIENCE} times the steps."
        )
        return Table(caption, [_chosen(option) for option in dict.fromkeys(options)], keys)
