"""Turn users' arrays into checked tensors."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor

from pipeline.support.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def cpu_float64(tensor: Tensor) -> Tensor:
    """Moved first: Apple's GPUs have no float64, and torch would convert on them."""
    return tensor.cpu().double()


def usable_device(device: str) -> str:
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"device={device} cannot be used: {str(error).splitlines()[0][:200]}") from error
    return device


@contextmanager
def deterministic_kernels() -> Iterator[None]:
    """Without this, cuDNN picks algorithms whose results differ from run to run."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic = True
    cudnn.benchmark = False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


def as_float64(name: str, values: Any) -> Tensor:
    """A finite float64 tensor on the CPU. It may share memory with `values`."""
    try:
        if not isinstance(values, Tensor):
            values = torch.from_numpy(np.require(values, np.float64, ["C", "W"]))
        tensor = cpu_float64(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    require_finite(name, tensor)
    return tensor


def require_finite(name: str, tensor: Tensor) -> None:
    # The sum is finite for all ordinary data, and needs no mask as large as the tensor.
    if not tensor.sum().isfinite() and not tensor.isfinite().all():
        row = int((~torch.atleast_1d(tensor).isfinite()).nonzero()[0, 0])
        raise InputError(f"{name} holds NaN or infinite values, first at index {row}")


def as_inputs(x: Any, dimension: int | None = None) -> Tensor:
    """Inputs of shape (points, features). A vector counts as points with one feature."""
    inputs = as_float64("x", x)
    if inputs.ndim == 1:
        inputs = inputs[:, None]
    if inputs.ndim != 2 or inputs.shape[1] == 0:
        raise InputError(f"x must have shape (points, features), not {tuple(inputs.shape)}")
    if dimension is not None and inputs.shape[1] != dimension:
        raise InputError(f"x has {inputs.shape[1]} features, but the training inputs have {dimension}")
    return inputs


def as_training_data(x: Any, y: Any, *, several_outputs: bool = False) -> tuple[Tensor, Tensor]:
    """Copies of x and y, so that a posterior does not change when the caller's arrays do."""
    inputs = as_inputs(x)
    targets = as_float64("y", y)
    if targets.ndim == 2 and targets.shape[1] == 1:
        targets = targets[:, 0]
    has_usable_shape = targets.ndim == 1 or (several_outputs and targets.ndim == 2)
    if not has_usable_shape or len(targets) != len(inputs):
        raise InputError(f"x has {len(inputs)} points, but y has shape {tuple(targets.shape)}")
    if len(inputs) == 0:
        raise InputError("the training set is empty")
    return inputs.detach().clone(), targets.detach().clone()


def with_gradients(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function use autograd, even if its caller is in `no_grad` or `inference_mode`."""
    return torch.inference_mode(False)(torch.enable_grad()(function))


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round differently with the thread count, which chains and training amplify. Small tensors lose little."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def seeded(seed: int) -> torch.Generator:
    """A generator of its own, which leaves the global one alone."""
    return torch.Generator().manual_seed(int(seed))


def normal(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, dtype=torch.float64)


def uniform(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator, dtype=torch.float64)


def random_rows(count: int, limit: int, seed: int) -> Tensor:
    """Up to `limit` of the indices below `count`, in random order."""
    return torch.randperm(count, generator=seeded(seed))[:limit]


def sample_normal(covariance: Tensor, draws: int, generator: torch.Generator) -> Tensor:
    """Centred normal draws. The symmetric root needs no jitter where the covariance is singular."""
    values, vectors = torch.linalg.eigh(covariance)
    return normal(generator, draws, len(values)) @ (vectors * values.clamp_min(0).sqrt()) @ vectors.mT


def content_hash(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def taken(inputs: Any, rows: np.ndarray) -> Any:
    """These rows of a list, an array or a frame. Despite its underscore, scikit-learn documents the function."""
    from sklearn.utils import _safe_indexing

    return _safe_indexing(inputs, rows)


def at_most(count: int, most: int) -> np.ndarray:
    """A fixed random choice of places, in their order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
