"""Every row of RGPR's table that one trained network gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from torch import Tensor, nn

from pipeline.analysis.class_quality import doubt, fit_temperature
from pipeline.core.tensors import random_rows
from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Training
from pipeline.detection.reading import NetworkReading
from pipeline.detection.representations.network import Activations
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.on_blocks import MOST_ROWS
from pipeline.detection.scorers.on_logits import Energy
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.latent import Latent, as_logits
from pipeline.inference.trained.damped_laplace import DampedLaplace
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.layer_kernels import INPUT, UnitMoments, kernel_values
from pipeline.inference.trained.residual_gp import residual_gp
from pipeline.inference.trained.rgpr import RGPR, tuned_variances
from pipeline.networks.activations import TappedNetwork
from pipeline.networks.batches import batches
from pipeline.networks.hooks import Tap
from pipeline.stages.common.block_scorers import block_detectors
from pipeline.support.errors import InputError, require_count, require_positive

Pair = tuple[Tensor, Tensor]
# The rows that come from the networks themselves. The scorers' rows follow them.
NETWORK_ROWS = [
    "map",
    "temperature",
    "ensemble",
    "gp_dscs",
    "laplace",
    "laplace_evidence",
    "laplace_noise",
    "laplace_released",
    "rgpr_input",
    "rgpr",
    "rgpr_noise",
    "rgpr_released",
    "rgpr_noise_released",
    "energy",
]


@dataclass(frozen=True)
class ReleasedSettings:
    """What the authors' code has for one of their networks: 1/τ, and the σₗ² of both their tunings."""

    prior_variance: float
    tuned_on_nll: Sequence[float]
    tuned_with_noise: Sequence[float]

    def __post_init__(self) -> None:
        require_positive("prior_variance", self.prior_variance)
        if len(self.tuned_on_nll) != len(self.tuned_with_noise):
            raise InputError("tuned_on_nll and tuned_with_noise each need one variance for each layer")


@dataclass(frozen=True)
class ComparisonSettings:
    """`runs` Monte Carlo predictions are made, of `draws` draws each. The scorer knn reads `neighbours`.
    Of more training inputs than `searched`, it takes that many at random, and fewer neighbours in proportion.

    RGPR is also tuned and run once at each of `other_floors`. Smooth noise has the weight `noise_weight`.
    With `released` settings, there are rows in which nothing is tuned.
    """

    runs: int = 5
    draws: int = 100
    floor: float = 0.1
    neighbours: int = 50
    inducing_points: int = 64
    gp_steps: int = 300
    other_floors: Sequence[float] = ()
    noise_weight: float = 1.0
    searched: int | None = None
    released: ReleasedSettings | None = None

    def __post_init__(self) -> None:
        for name in ("runs", "draws", "neighbours", "inducing_points", "gp_steps"):
            require_count(name, getattr(self, name))
        if self.searched is not None:
            require_count("searched", self.searched)
        for floor in self.floors:
            require_positive("floor", floor)
        require_positive("noise_weight", self.noise_weight)

    @property
    def floors(self) -> list[float]:
        return list(dict.fromkeys([self.floor, *self.other_floors]))


@dataclass(frozen=True)
class Outcome:
    """One prediction run. A method that only scores has no probabilities. One that draws has its `latent` belief."""

    score: Tensor
    probabilities: Tensor | None = None
    latent: Latent | None = None

    @classmethod
    def of(cls, probabilities: Tensor) -> "Outcome":
        return cls(doubt(probabilities), probabilities)


class Contenders:
    """Fitted on training and validation data alone. `layers` are those that RGPR reads.

    Without `outliers`, there are no rows that are tuned with noise.
    """

    def __init__(
        self,
        network: nn.Module,
        layers: str | Sequence[str],
        train: Pair,
        validation: Pair,
        outliers: Tensor | None,
        scorers: dict[str, Scorer],
        settings: ComparisonSettings,
        seed: int,
    ) -> None:
        self.settings = settings
        self.seed = seed
        tapped = TappedNetwork.of(network, train[0][:8])
        self._taps = [INPUT, *tapped.hidden_taps(layers, train[0][:7])]
        plain = Activations.of(tapped, "auto", train[0])
        moments = UnitMoments()
        parts = []
        for x, _ in batches(train[0]):
            moments.add(INPUT, x)
            parts.append(plain.read_batch(x, self._taps[1:], moments.add))
        self._statistics = [moments.standardising(self._taps, floor) for floor in settings.floors]
        # The released variances are of no use to a network with other layers.
        fits = settings.released and len(settings.released.tuned_on_nll) == len(self._taps)
        self._released = settings.released if fits else None
        if self._released:
            self._statistics.append(moments.dividing_by_means(self._taps))
        known: Any = plain.joined(parts)
        del parts

        # The head alone has the same Laplace approximation, and spares another pass through the network.
        head = last_layer_laplace(nn.Sequential(tapped.head_layer), known.features)
        self.laplace = replace(head, tapped=tapped).tuned(validation)
        self.laplace_evidence = replace(head, tapped=tapped).by_evidence()
        self.damped = DampedLaplace.of(head, len(known))
        self._network = replace(plain, posterior=self.laplace)

        def some_training(count: int) -> Training:
            kept = random_rows(len(known), count, seed)
            return Training(self._network, known.at(kept), train[1][kept], seed)

        def detector(scorer: Scorer) -> Detector:
            searched = settings.searched or len(known)
            if not isinstance(scorer, NearestNeighbours) or searched >= len(known):
                return Training(self._network, known, train[1], seed).detector(scorer)
            # Sun et al.'s own way to sample: the same share of the rows lies within the distance.
            if scorer.neighbours:
                scorer = replace(scorer, neighbours=max(1, round(scorer.neighbours * searched / len(known))))
            return some_training(searched).detector(scorer)

        self.detectors = {name: detector(scorer) for name, scorer in ({"energy": Energy()} | scorers).items()}
        self.detectors |= block_detectors(some_training(MOST_ROWS))
        self.gp = residual_gp(
            train[0], known.logits, train[1], inducing=settings.inducing_points, steps=settings.gp_steps, seed=seed
        )
        self._tune(*validation, outliers)

    def _tune(self, x: Tensor, y: Tensor, outliers: Tensor | None) -> None:
        floors = range(len(self.settings.floors))
        inside, kernels = self._read(x)
        laplace = cast(Latent, inside.latent)
        self.temperature = fit_temperature(as_logits(laplace.mean), y)
        self.variances = {("rgpr_input", 0): tuned_variances((laplace, kernels[:, 0, :1]), y)}
        for floor in floors:
            self.variances["rgpr", floor] = tuned_variances((laplace, kernels[:, floor]), y)
        self.laplace_noise = None
        if outliers is None:
            return
        weight = self.settings.noise_weight
        noise, noise_kernels = self._read(outliers)
        on_noise = cast(Latent, noise.latent)
        self.laplace_noise = self.damped.tuned(
            (inside.features, laplace.mean), y, (noise.features, on_noise.mean), weight
        )
        for floor in floors:
            outside = (on_noise, noise_kernels[:, floor])
            self.variances["rgpr_noise", floor] = tuned_variances(
                (laplace, kernels[:, floor]), y, None, outside, weight
            )

    @property
    def rgpr(self) -> RGPR:
        return RGPR(self.laplace, self._statistics[0], self.variances["rgpr", 0])

    def _read_batch(self, x: Tensor) -> tuple[NetworkReading, Tensor]:
        seen: dict[Tap, Tensor] = {}

        def measure(tap: Tap, activations: Tensor) -> None:
            by_floor = [kernel_values(activations, *statistics[tap]) for statistics in self._statistics]
            seen[tap] = torch.stack(by_floor, 1)

        measure(INPUT, x)
        reading = self._network.read_batch(x, self._taps[1:], measure)
        return reading, torch.stack([seen[tap] for tap in self._taps], 2)

    def _read(self, x: Tensor) -> tuple[NetworkReading, Tensor]:
        """One pass through the network. It also gives RGPR's kernel values, of shape (inputs, divisors, layers).

        The divisors are those of each floor, and then any released ones.
        """
        readings, kernels = zip(*(self._read_batch(batch) for batch, _ in batches(x)), strict=True)
        return self._network.joined(readings), torch.cat(kernels)

    def _as_the_authors(self, features: Tensor, outputs: Tensor, kernels: Tensor) -> dict[str, Latent]:
        """The rows that rest on their damped Laplace approximation."""
        projections = self.damped.projections(features)
        latents = {}
        if self.laplace_noise:
            latents["laplace_noise"] = self.laplace_noise.latent(projections, outputs)
        if self._released:
            damped = replace(self.damped, prior_precision=1 / self._released.prior_variance)
            laplace = damped.latent(projections, outputs)
            latents["laplace_released"] = laplace
            tunings = {
                "rgpr_released": self._released.tuned_on_nll,
                "rgpr_noise_released": self._released.tuned_with_noise,
            }
            for name, variances in tunings.items():
                latents[name] = laplace.widened(kernels[:, -1] @ kernels.new_tensor(variances))
        return latents

    def predict(self, x: Tensor) -> dict[tuple[str, int], list[Outcome]]:
        """The prediction runs of each method, at each of the floors by its place: one run, unless it samples."""
        reading, kernels = self._read(x)
        laplace = cast(Latent, reading.latent)
        logits = as_logits(laplace.mean)
        latents = {("gp_dscs", 0): self.gp.latent(x, logits), ("laplace", 0): laplace}
        latents["laplace_evidence", 0] = self.laplace_evidence.latent_of_features(reading.features, laplace.mean)
        for name, latent in self._as_the_authors(reading.features, laplace.mean, kernels).items():
            latents[name, 0] = latent
        for (name, floor), variances in self.variances.items():
            latents[name, floor] = laplace.widened(kernels[:, floor, : len(variances)] @ variances)
        outcomes = {
            ("map", 0): [Outcome.of(logits.softmax(1))],
            ("temperature", 0): [Outcome.of((logits / self.temperature).softmax(1))],
        }
        for (name, floor), latent in latents.items():
            count = self.settings.runs if floor == 0 else 1
            runs = (latent.monte_carlo(self.settings.draws, self.seed + run) for run in range(count))
            outcomes[name, floor] = [replace(Outcome.of(run), latent=latent) for run in runs]
        for name, detector in self.detectors.items():
            outcomes[name, 0] = [Outcome(detector.scores(reading))]
        return outcomes
