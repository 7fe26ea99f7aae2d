"""Confidence at αx as α grows."""

from typing import Any

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
from pipeline.inference.latent import as_logits
from pipeline.inference.trained.rgpr import RGPR

SCALES = torch.logspace(0, 12, 25, dtype=torch.float64)


def probit_probabilities(fit: RGPR, input_variance: Tensor, x: Tensor) -> Tensors:
    """Class probabilities of MAP, Laplace and both forms of RGPR, from one pass through the network."""
    laplace, kernels = fit.parts(x)
    latents = {
        "laplace": laplace,
        "rgpr_input": laplace.widened(kernels[:, 0] * input_variance),
        "rgpr": laplace.widened(kernels @ fit.variances),
    }
    probabilities = {name: latent.probit_logits().softmax(1) for name, latent in latents.items()}
    return {"map": as_logits(laplace.mean).softmax(1)} | probabilities


def confidence_curves(fit: RGPR, input_variance: Tensor, x: Tensor, by_evidence: Any = None) -> Tensors:
    """The mean confidence of each method at each of the `SCALES`. `by_evidence` is a second Laplace posterior."""
    curves: dict[str, list[Tensor]] = {}
    for scale in SCALES.tolist():
        by_method = probit_probabilities(fit, input_variance, scale * x)
        if by_evidence is not None:
            by_method["laplace_evidence"] = by_evidence.probabilities(scale * x)
        for method, probabilities in by_method.items():
            curves.setdefault(method, []).append(probabilities.amax(1).mean())
    return {method: torch.stack(confidences) for method, confidences in curves.items()}
