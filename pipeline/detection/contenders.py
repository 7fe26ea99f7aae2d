"""Every row of RGPR's table, on one trained network and one split."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pipeline.analysis.class_quality import doubt, fit_temperature
from pipeline.detection.scorers.scorer import Scorer
from pipeline.errors import require_count, require_positive
from pipeline.inference.batches import batches
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.residual_gp import residual_gp
from pipeline.inference.trained.rgpr import rgpr
from pipeline.inference.trained.taps import TappedNetwork

Pair = tuple[Tensor, Tensor]
# The rows that come from the networks themselves. The scorers' rows follow them.
OWN_ROWS = ["map", "temperature", "ensemble", "gp_dscs", "laplace", "rgpr_input", "rgpr", "rgpr_noise", "energy"]


@dataclass(frozen=True)
class ComparisonSettings:
    """`runs` Monte Carlo predictions are made, of `draws` draws each. The scorer knn reads `neighbours`."""

    runs: int = 5
    draws: int = 100
    floor: float = 0.1
    neighbours: int = 50
    inducing_points: int = 64
    gp_steps: int = 300

    def __post_init__(self) -> None:
        for name in ("runs", "draws", "neighbours", "inducing_points", "gp_steps"):
            require_count(name, getattr(self, name))
        require_positive("floor", self.floor)


@dataclass(frozen=True)
class Outcome:
    """One prediction run. The methods that only score have no probabilities of their own."""

    score: Tensor
    probabilities: Tensor | None = None


def _read(tapped: TappedNetwork, x: Tensor) -> Pair:
    features, logits = zip(*(tapped.run(batch) for batch, _ in batches(x)), strict=True)
    return torch.cat(features), torch.cat(logits)


class Contenders:
    """Fitted on training and validation data alone. All but the ensemble use the first network."""

    def __init__(
        self,
        networks: Sequence[nn.Module],
        train: Pair,
        validation: Pair,
        scorers: dict[str, Scorer],
        settings: ComparisonSettings,
        seed: int,
    ) -> None:
        self.settings, self.seed = settings, seed
        self.members = [TappedNetwork.of(network, train[0][:8]) for network in networks]
        features, logits = _read(self.members[0], train[0])
        self.temperature = fit_temperature(_read(self.members[0], validation[0])[1], validation[1])
        self.scorers = {name: scorer.on_embeddings().fit(features, train[1], seed) for name, scorer in scorers.items()}
        self.gp = residual_gp(
            train[0], logits, train[1], inducing=settings.inducing_points, steps=settings.gp_steps, seed=seed
        )
        self.laplace = last_layer_laplace(networks[0], train, validation=validation)
        self.rgpr = rgpr(self.laplace, train, validation=validation, floor=settings.floor)
        self.variances = {
            "rgpr_input": self.rgpr.on_input_alone().tuned(validation).variances,
            "rgpr": self.rgpr.variances,
            "rgpr_noise": self.rgpr.tuned(validation, "smooth_noise").variances,
        }

    def predict(self, x: Tensor) -> dict[str, list[Outcome]]:
        """Each method's prediction runs: one, unless it samples."""
        features, logits = _read(self.members[0], x)
        members = torch.stack([logits, *(_read(tapped, x)[1] for tapped in self.members[1:])])
        laplace, kernels = self.rgpr.parts(x)
        latents = {"gp_dscs": self.gp.latent(x, logits), "laplace": laplace}
        latents |= {
            name: laplace.widened(kernels[:, : len(variances)] @ variances)
            for name, variances in self.variances.items()
        }
        probabilities = {
            "map": [logits.softmax(1)],
            "temperature": [(logits / self.temperature).softmax(1)],
            "ensemble": [members.softmax(2).mean(0)],
        }
        seeds = range(self.seed, self.seed + self.settings.runs)
        probabilities |= {
            name: [latent.monte_carlo(self.settings.draws, seed) for seed in seeds] for name, latent in latents.items()
        }
        scores = {"energy": -logits.logsumexp(1)} | {name: own.score(features) for name, own in self.scorers.items()}
        outcomes = {name: [Outcome(doubt(run), run) for run in runs] for name, runs in probabilities.items()}
        return outcomes | {name: [Outcome(score)] for name, score in scores.items()}
