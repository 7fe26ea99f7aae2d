"""Every row of RGPR's table that one trained network gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pipeline.analysis.class_quality import doubt, fit_temperature
from pipeline.core.tensors import cpu_float64, random_rows
from pipeline.detection.block_readings import BlockReader, fitted_on_blocks, joined, over_space
from pipeline.detection.scorers.on_blocks import COMPARED, MOST_ROWS
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inference.batches import batches
from pipeline.inference.latent import Latent
from pipeline.inference.network_inputs import Inputs
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.layer_kernels import INPUT, UnitMoments, kernel_values, visited
from pipeline.inference.trained.residual_gp import residual_gp
from pipeline.inference.trained.rgpr import RGPR, tuned_variances
from pipeline.inference.trained.smooth_noise import smooth_noise
from pipeline.inference.trained.taps import Tap, TappedNetwork
from pipeline.support.errors import require_count, require_positive

Pair = tuple[Tensor, Tensor]
# The rows that come from the networks themselves. The scorers' rows follow them.
OWN_ROWS = ["map", "temperature", "ensemble", "gp_dscs", "laplace", "rgpr_input", "rgpr", "rgpr_noise", "energy"]
# Those that read the blocks. They come last.
BLOCK_ROWS = [kind.stable_name for kind in COMPARED]


@dataclass(frozen=True)
class ComparisonSettings:
    """`runs` Monte Carlo predictions are made, of `draws` draws each. The scorer knn reads `neighbours`.

    RGPR is also tuned and run once at each of `other_floors`. Smooth noise has the weight `noise_weight`.
    """

    runs: int = 5
    draws: int = 100
    floor: float = 0.1
    neighbours: int = 50
    inducing_points: int = 64
    gp_steps: int = 300
    other_floors: Sequence[float] = ()
    noise_weight: float = 1.0

    def __post_init__(self) -> None:
        for name in ("runs", "draws", "neighbours", "inducing_points", "gp_steps"):
            require_count(name, getattr(self, name))
        for floor in self.floors:
            require_positive("floor", floor)
        require_positive("noise_weight", self.noise_weight)

    @property
    def floors(self) -> list[float]:
        return list(dict.fromkeys([self.floor, *self.other_floors]))


@dataclass(frozen=True)
class Outcome:
    """One prediction run. The methods that only score have no probabilities of their own."""

    score: Tensor
    probabilities: Tensor | None = None

    @classmethod
    def of(cls, probabilities: Tensor) -> "Outcome":
        return cls(doubt(probabilities), probabilities)


class _Reading(NamedTuple):
    """All that one pass through the network gives. `kernels` has the shape (inputs, floors, layers)."""

    features: Tensor
    laplace: Latent
    kernels: Tensor
    blocks: Tensor


class Contenders:
    """Fitted on training and validation data alone. `layers` are those that RGPR reads."""

    def __init__(
        self,
        network: nn.Module,
        layers: str | Sequence[str],
        train: Pair,
        validation: Pair,
        scorers: dict[str, Scorer],
        settings: ComparisonSettings,
        seed: int,
    ) -> None:
        self.settings, self.seed = settings, seed
        tapped = TappedNetwork.of(network, train[0][:8])
        self._taps, self._head = [INPUT, *tapped.hidden_taps(layers, train[0][:7])], Tap(tapped.head, True)
        moments = UnitMoments()
        passes = [tapped.run(x, self._taps[1:], moments.add) for x, _ in batches(train[0])]
        for x, _ in batches(train[0]):
            moments.add(INPUT, x)
        features, logits = map(torch.cat, zip(*passes, strict=True))
        self._statistics = [moments.standardising(self._taps, floor) for floor in settings.floors]

        # The head alone has the same Laplace approximation, and spares another pass through the network.
        head = last_layer_laplace(nn.Sequential(network.get_submodule(self._head.module)), features)
        self.laplace = replace(head, tapped=tapped).tuned(validation)
        self.scorers = {name: scorer.on_embeddings().fit(features, train[1], seed) for name, scorer in scorers.items()}
        self.gp = residual_gp(
            train[0], logits, train[1], inducing=settings.inducing_points, steps=settings.gp_steps, seed=seed
        )
        self._reader, kept = BlockReader.of(tapped, "auto", train[0]), random_rows(len(train[0]), MOST_ROWS, seed)
        self.block_scorers = fitted_on_blocks(self._reader, train[0][kept], train[1][kept], seed)
        self._tune(*validation)

    def _tune(self, x: Tensor, y: Tensor) -> None:
        # As in the authors' code, the noise is grey.
        inside, noise = self._read(x), self._read(smooth_noise(x.mean(1, keepdim=True)).expand_as(x))
        self.temperature = fit_temperature(inside.laplace.mean, y)
        self.variances = {("rgpr_input", 0): tuned_variances((inside.laplace, inside.kernels[:, 0, :1]), y)}
        for floor in range(len(self._statistics)):
            known, outliers = (inside.laplace, inside.kernels[:, floor]), (noise.laplace, noise.kernels[:, floor])
            self.variances["rgpr", floor] = tuned_variances(known, y)
            self.variances["rgpr_noise", floor] = tuned_variances(known, y, None, outliers, self.settings.noise_weight)

    @property
    def rgpr(self) -> RGPR:
        return RGPR(self.laplace, self._statistics[0], self.variances["rgpr", 0])

    def _read_batch(self, x: Tensor) -> _Reading:
        seen: dict[Tap, Tensor] = {}
        features, pooled = [], {}

        def visit(tap: Tap, activations: Tensor) -> None:
            if tap == self._head:
                features.append(cpu_float64(activations))
            if tap in self._reader.taps:
                pooled[tap] = over_space(activations, Inputs.of(x))
            if tap in self._taps:
                seen[tap] = torch.stack([kernel_values(activations, *own[tap]) for own in self._statistics], 1)

        latent = visited(self.laplace, x, [*self._taps, *self._reader.taps], visit)
        blocks = joined([pooled[tap] for tap in self._reader.taps], latent.mean)
        return _Reading(features[-1], latent, torch.stack([seen[tap] for tap in self._taps], 2), blocks)

    def _read(self, x: Tensor) -> _Reading:
        features, latents, kernels, blocks = zip(*(self._read_batch(batch) for batch, _ in batches(x)), strict=True)
        return _Reading(torch.cat(features), Latent.join(latents), torch.cat(kernels), torch.cat(blocks))

    def predict(self, x: Tensor) -> dict[tuple[str, int], list[Outcome]]:
        """The prediction runs of each method, at each of the floors by its place: one run, unless it samples."""
        features, laplace, kernels, blocks = self._read(x)
        logits, seeds = laplace.mean, range(self.seed, self.seed + self.settings.runs)
        latents = {("gp_dscs", 0): self.gp.latent(x, logits), ("laplace", 0): laplace}
        for (name, floor), variances in self.variances.items():
            latents[name, floor] = laplace.widened(kernels[:, floor, : len(variances)] @ variances)
        outcomes = {
            ("map", 0): [Outcome.of(logits.softmax(1))],
            ("temperature", 0): [Outcome.of((logits / self.temperature).softmax(1))],
        }
        for (name, floor), latent in latents.items():
            runs = (latent.monte_carlo(self.settings.draws, seed) for seed in seeds[: 1 if floor else None])
            outcomes[name, floor] = list(map(Outcome.of, runs))
        scores = {"energy": -logits.logsumexp(1)} | {name: own.score(features) for name, own in self.scorers.items()}
        scores |= {name: own.score(blocks) for name, own in self.block_scorers.items()}
        return outcomes | {(name, 0): [Outcome(score)] for name, score in scores.items()}
