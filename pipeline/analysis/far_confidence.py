"""Confidence at αx as α grows."""

from typing import Any

import torch
from torch import Tensor

from pipeline.core.storage import Tensors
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
    return {"map": laplace.mean.softmax(1)} | {
        name: latent.probit_logits().softmax(1) for name, latent in latents.items()
    }


def confidence_curves(fit: RGPR, input_variance: Tensor, x: Tensor, by_evidence: Any = None) -> Tensors:
    """The mean confidence of each method at each of the `SCALES`. `by_evidence` is a second Laplace posterior."""
    by_scale = [probit_probabilities(fit, input_variance, float(scale) * x) for scale in SCALES]
    if by_evidence is not None:
        for scale, found in zip(SCALES, by_scale, strict=True):
            found["laplace_evidence"] = by_evidence.probabilities(float(scale) * x)
    return {name: torch.stack([found[name].amax(1).mean() for found in by_scale]) for name in by_scale[0]}
