"""Cholesky factors with bounded jitter, and evaluation in chunks."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from pipeline.core.types import Predictive
from pipeline.support.errors import InputError
from pipeline.support.progress import progress

log = logging.getLogger(__name__)

_RELATIVE_JITTERS = (0.0, 1e-12, 1e-10, 1e-8, 1e-6)
_NEGLIGIBLE = 1e-100


def flush(matrix: Tensor) -> Tensor:
    """Zero what is too small to matter: its products would be denormal, which slows BLAS many times."""
    return torch.nn.functional.hardshrink(matrix, _NEGLIGIBLE)


def cholesky(matrix: Tensor) -> tuple[Tensor, float]:
    """The lower factor, and the jitter it took: at most 1e-6 of the mean diagonal. Alters the diagonal."""
    diagonal = matrix.diagonal().clone()
    if not matrix.sum().isfinite():
        raise InputError("the kernel matrix is not finite; rescale the inputs or the prior's variances")
    for relative in _RELATIVE_JITTERS:
        jitter = relative * float(diagonal.mean())
        matrix.diagonal().copy_(diagonal + jitter)
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            if jitter:
                log.warning("Added jitter %.1e to the diagonal of a kernel matrix", jitter)
            return factor, jitter
    raise InputError(
        f"the kernel matrix is not positive definite, even with jitter {jitter:.1e}; "
        "check the kernel, or raise the likelihood's variance"
    )


def predict_in_chunks(predict: Callable[[Tensor], Predictive], x: Tensor, size: int) -> Predictive:
    """Fills outputs that are allocated once: small results kept between chunks would fragment the heap."""
    outputs: list[Tensor] = []
    for start in progress(range(0, max(len(x), 1), size), "predicting"):
        chunk = predict(x[start : start + size])
        parts = (chunk.mean, chunk.variance, chunk.score)
        if not outputs:
            outputs = [part.new_empty(len(x), *part.shape[1:]) for part in parts]
        for output, part in zip(outputs, parts, strict=True):
            output[start : start + size] = part
    return Predictive(*outputs)
