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


def _class_means(values: Tensor, classes: Tensor) -> Tensor:
    return torch.stack([values[classes == index].mean(0) for index in classes.unique()])


@dataclass
class Mahalanobis(Scorer):
    """min_c (x − μ_c)ᵀ Σ⁻¹ (x − μ_c), with one Ledoit-Wolf covariance Σ for all classes.

    The same Gaussians predict: by the nearest class, or by the target's mean given the input.
    """

    stable_name = "mahalanobis"
    label = "Mahalanobis"
    presets = {"mahalanobis": {}}

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        targets = regression_outputs(y, len(features))
        has_classes = y is not None and not y.is_floating_point()
        if has_classes:
            classes = torch.unique(y, return_inverse=True)[1]
        else:
            classes = torch.zeros(len(features), dtype=torch.long)
        means = _class_means(features, classes)
        centred = features - means[classes]
        covariance, _ = ledoit_wolf(centred.numpy(), assume_centered=True)
        variances, directions = torch.linalg.eigh(torch.from_numpy(covariance))
        least_variance = 1e-10 * (float(variances.max()) or 1)
        whitening = (directions * variances.clamp_min(least_variance).rsqrt()).contiguous()
        if has_classes:
            slope = features.new_zeros(features.shape[1], targets.shape[1])
        else:
            slope = whitening @ (whitening.T @ (centred.T @ targets)) / len(features)
        return {"means": means, "whitening": whitening, "outputs": _class_means(targets, classes), "slope": slope}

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

    stable_name = "relative_mahalanobis"
    label = "relative Mahalanobis"

    def learn(self, features: Tensor, y: Tensor | None, seed: int) -> Tensors:
        if y is None or y.is_floating_point() or len(y.unique()) < 2:
            raise MismatchError("relative Mahalanobis compares classes, and the training inputs have fewer than two")
        state = Mahalanobis().learn(features, y, seed)
        shares = y.unique(return_counts=True)[1].double()[:, None] / len(y)
        centre = features.mean(0)
        # Where the shared covariance is the identity, the means add to it only within their own span.
        whitened_means = shares.sqrt() * (state["means"] - centre) @ state["whitening"]
        _, sds, directions = torch.linalg.svd(whitened_means, full_matrices=False)
        axes = state["whitening"] @ directions.T
        return {"centre": centre, "axes": axes, "means": (state["means"] - centre) @ axes, "variances": 1 + sds**2}

    def score(self, features: Tensor) -> Tensor:
        projected = (features - self.state["centre"]) @ self.state["axes"]
        to_nearest_class = squared_distances(projected, self.state["means"]).amin(1)
        to_all_rows = (projected.square() / self.state["variances"]).sum(1)
        return to_nearest_class - to_all_rows
