"""The distance to the nearest class, under a Gaussian fit."""

from dataclasses import dataclass

import torch
from sklearn.covariance import ledoit_wolf
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.detection.scorers.scorer import Scorer
from pipeline.inputs.tables.targets import regression_outputs
from pipeline.kernels.standard import squared_distances
from pipeline.support.errors import MismatchError


@dataclass
class Mahalanobis(Scorer):
    """min_c (x − μ_c)ᵀ Σ⁻¹ (x − μ_c), with one Ledoit-Wolf covariance Σ for all classes.

    The same Gaussians predict: by the nearest class, or by the target's mean given the input.
    """

    stable_name, label = "mahalanobis", "Mahalanobis"
    presets = {"mahalanobis": {}}

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        has_classes, targets = y is not None and not y.is_floating_point(), regression_outputs(y, len(features))
        groups = y.unique(return_inverse=True)[1] if has_classes else torch.zeros(len(features), dtype=torch.long)  # type: ignore[union-attr]
        means, outputs = (
            torch.stack([values[groups == group].mean(0) for group in groups.unique()])
            for values in (features, targets)
        )
        centred = features - means[groups]
        values, vectors = torch.linalg.eigh(torch.from_numpy(ledoit_wolf(centred.numpy(), assume_centered=True)[0]))
        whitening = (vectors * values.clamp_min(1e-10 * (float(values.max()) or 1)).rsqrt()).contiguous()
        slope = whitening @ (whitening.T @ (centred.T @ targets)) * (not has_classes) / len(features)
        return {"means": means, "whitening": whitening, "outputs": outputs, "slope": slope}

    def score(self, features: Tensor) -> Tensor:
        return self.outputs(features)[1]

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        means, whitening = self.state["means"], self.state["whitening"]
        distances, nearest = squared_distances(features @ whitening, means @ whitening).min(1)
        return self.state["outputs"][nearest] + (features - means[0]) @ self.state["slope"], distances


@dataclass
class RelativeMahalanobis(Scorer):
    """The distance to the nearest class, less that under one Gaussian for all rows (Ren et al., 2021).

    That Gaussian's covariance is the classes' shared one plus that of their means. Two covariances that are shrunk
    apart would differ in every direction, and with many features that difference would drown the classes'.
    """

    stable_name, label = "relative_mahalanobis", "relative Mahalanobis"

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        if y is None or y.is_floating_point() or len(y.unique()) < 2:
            raise MismatchError("relative Mahalanobis compares classes, and the training inputs have fewer than two")
        state = Mahalanobis().learn(features, y, seed)
        shares = y.unique(return_counts=True)[1].double()[:, None] / len(y)
        centre = features.mean(0)
        # Where the shared covariance is the identity, the means add to it only within their own span.
        _, sds, directions = torch.linalg.svd(shares.sqrt() * (state["means"] - centre) @ state["whitening"], False)
        axes = state["whitening"] @ directions.T
        return {"centre": centre, "axes": axes, "means": (state["means"] - centre) @ axes, "variances": 1 + sds**2}

    def score(self, features: Tensor) -> Tensor:
        seen = (features - self.state["centre"]) @ self.state["axes"]
        return squared_distances(seen, self.state["means"]).amin(1) - (seen.square() / self.state["variances"]).sum(1)
