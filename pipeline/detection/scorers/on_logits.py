"""Scorers of a network's outputs. They have nothing to learn."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from pipeline.analysis.class_quality import doubt
from pipeline.core.storage import Tensors
from pipeline.detection.reading import NetworkReading
from pipeline.detection.scorers.scorer import Needs, Scorer
from pipeline.support.errors import MismatchError


def logits_of(reading: NetworkReading, scorer: Scorer) -> Tensor:
    if reading.logits is None:
        raise MismatchError(
            f"the scorer {scorer.label} needs the logits of one class for each input, and this network gives none. "
            'Use the default scorer; or, if its outputs are such logits, set task="classification"'
        )
    return reading.logits


class _OnLogits(Scorer):
    needs = Needs.LOGITS

    def takes(self, reading: NetworkReading) -> Any:
        return logits_of(reading, self)

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        return {}


class Energy(_OnLogits):
    """−log Σ exp(logits)."""

    stable_name = label = "energy"
    network_presets = {"energy": {}}

    def score(self, features: Tensor) -> Tensor:
        return -features.logsumexp(1)


class CentredEnergy(_OnLogits):
    """mean(logits) − log Σ exp(logits). As for the softmax, adding a number to all logits changes nothing."""

    stable_name = "centred_energy"
    label = "centred energy"

    def score(self, features: Tensor) -> Tensor:
        return -(features - features.mean(1, keepdim=True)).logsumexp(1)


class Confidence(_OnLogits):
    """log((1 − p)/p) for the largest class probability p, which does not round as p does."""

    stable_name = label = "confidence"
    network_presets = {"confidence": {}}

    def score(self, features: Tensor) -> Tensor:
        logits = features.sort(1).values
        return logits[:, :-1].logsumexp(1) - logits[:, -1]


@dataclass
class PosteriorDoubt(_OnLogits):
    """One less the largest class probability by the probit, under the posterior that it `needs`."""

    stable_name = "doubt"
    network_presets = {
        "laplace": {"needs": Needs.LAPLACE, "label": "Laplace"},
        "rgpr": {"needs": Needs.RGPR, "label": "RGPR"},
    }

    needs: Needs = Needs.LAPLACE
    label: str = ""

    def takes(self, reading: NetworkReading) -> Any:
        return reading.latent

    def score(self, features: Any) -> Tensor:
        return doubt(features.probit_logits().softmax(1))
