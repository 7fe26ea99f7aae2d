"""Train a network to a point estimate, with a checkpoint after each epoch."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.core.storage import Tensors, load_tensors, prefixed, save_tensors, section
from pipeline.core.tensors import deterministic_kernels, seeded, with_gradients
from pipeline.models.model import Architecture
from pipeline.support.errors import InputError, require_choice, require_count, require_fraction, require_positive
from pipeline.support.progress import announce_time, progress

log = logging.getLogger(__name__)

# Trained networks are kept under this number. Raise it when training or an architecture changes beyond rounding.
TRAINING_VERSION = 1
_STEPS_TIMED = 20
_RISE = 0.2


@dataclass(frozen=True)
class Recipe:
    """Under the `steps` schedule, the rate falls tenfold at each of `milestones`, given as fractions of the run.
    Under `triangle` it rises over the first fifth, and then falls to zero.

    A share `augmented` of the images is shifted by up to `padding` pixels, and mirrored at random if `flip`.
    `padding_mode` is constant, for black, or reflect.

    With `bfloat16`, products on the CPU are in that type, and the weights stay float32. None is true where the
    processor has instructions for it.
    """

    epochs: int = 100
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 5e-4
    batch_size: int = 128
    milestones: Sequence[float] = (0.5, 0.75, 0.9)
    padding: int = 0
    flip: bool = False
    schedule: str = "steps"
    augmented: float = 1.0
    padding_mode: str = "constant"
    bfloat16: bool | None = False

    def __post_init__(self) -> None:
        if self.bfloat16 is None:
            object.__setattr__(self, "bfloat16", torch.cpu._is_avx512_bf16_supported())
        require_count("epochs", self.epochs)
        require_count("batch_size", self.batch_size, 2)
        require_count("padding", self.padding, 0)
        require_choice("optimizer", self.optimizer, ["adam", "sgd", "nesterov"])
        require_choice("schedule", self.schedule, ["steps", "triangle"])
        require_choice("padding_mode", self.padding_mode, ["constant", "reflect"])
        if self.augmented not in (0, 1):
            require_fraction("augmented", self.augmented)
        require_positive("learning_rate", self.learning_rate)
        require_positive("weight_decay", self.weight_decay, or_zero=True)

    def rate(self, done: float) -> float:
        """The learning rate after this fraction of the run."""
        if self.schedule == "triangle":
            return self.learning_rate * min(done / _RISE, (1 - done) / (1 - _RISE))
        return self.learning_rate * 0.1 ** sum(done >= milestone for milestone in self.milestones)


def _augment(x: Tensor, recipe: Recipe, generator: torch.Generator) -> Tensor:
    original = x
    if recipe.flip:
        x = torch.where(torch.rand(len(x), 1, 1, 1, generator=generator) < 0.5, x.flip(-1), x)
    if recipe.padding:
        height, width = x.shape[-2:]
        corners = torch.randint(2 * recipe.padding + 1, (len(x), 2), generator=generator).tolist()
        padded = functional.pad(x, [recipe.padding] * 4, recipe.padding_mode)
        crops = []
        for image, (top, left) in zip(padded, corners, strict=True):
            crops.append(image[:, top : top + height, left : left + width])
        x = torch.stack(crops)
    if recipe.augmented < 1 and x is not original:
        x = torch.where(torch.rand(len(x), 1, 1, 1, generator=generator) < recipe.augmented, x, original)
    return x


def _loss(outputs: Tensor, y: Tensor) -> Tensor:
    if y.is_floating_point():
        return functional.mse_loss(outputs, y.view_as(outputs).to(outputs))
    if outputs.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(outputs[:, 0], y.to(outputs))
    return functional.cross_entropy(outputs, y)


def build_network(
    architecture: Architecture, shape: Sequence[int], outputs: int, device: str, seed: int = 0
) -> nn.Module:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(int(seed))
        network = architecture.build(shape, outputs).to(device)
    # Channels-last is faster, but torch 2.13 then crashes in the gradient of a narrow, strided 1 × 1 convolution.
    convolutions = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    if any(convolution.stride != (1, 1) and convolution.in_channels < 16 for convolution in convolutions):
        return network
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _optimizer(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer == "adam":
        return torch.optim.Adam(network.parameters(), rate, weight_decay=decay, fused=True)
    nesterov = recipe.optimizer == "nesterov"
    return torch.optim.SGD(network.parameters(), rate, momentum=0.9, weight_decay=decay, nesterov=nesterov)


def _save(checkpoint: Path, network: nn.Module, optimizer: torch.optim.Optimizer, losses: list[float]) -> None:
    tensors = prefixed("weights", network.state_dict())
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= prefixed(f"optimizer/{index}", state)
    save_tensors(checkpoint, "checkpoint", tensors, losses)


def _resume(checkpoint: Path | None, network: nn.Module, optimizer: torch.optim.Optimizer) -> list[float]:
    """Load the last finished epoch, if any, and return the losses up to it."""
    if checkpoint is None or not checkpoint.exists():
        return []
    try:
        tensors, losses = load_tensors(checkpoint, "checkpoint")
    except InputError as error:
        log.warning("Training afresh: %s", error)
        return []
    network.load_state_dict(section("weights", tensors))
    state: dict[int, Tensors] = defaultdict(dict)
    parameters = list(network.parameters())
    for key, tensor in section("optimizer", tensors).items():
        index, name = key.split("/")
        # The fused optimiser needs its state laid out in memory as the parameter is.
        state[int(index)][name] = torch.empty_like(parameters[int(index)]).copy_(tensor) if tensor.ndim else tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})
    log.info("Resuming after epoch %d", len(losses))
    return losses


@with_gradients
@deterministic_kernels()
def train(
    architecture: Architecture,
    x: Tensor,
    y: Tensor,
    outputs: int,
    recipe: Recipe,
    seed: int,
    device: str = "cpu",
    checkpoint: Path | None = None,
) -> Tensors:
    """The weights, under `weights/`, and each epoch's mean `loss`.

    Integer targets are classes; others get the squared error. A resumed run equals an unbroken one.
    """
    network = build_network(architecture, x.shape[1:], outputs, device, seed)
    optimizer = _optimizer(network, recipe)
    losses = _resume(checkpoint, network, optimizer)
    first_epoch = len(losses)
    began = time.monotonic()
    for epoch in range(first_epoch, recipe.epochs):
        generator = seeded(seed + epoch)
        total = torch.zeros((), device=device)
        # Batches of nearly equal size: batch norm cannot take a last batch of one.
        batches = torch.randperm(len(x), generator=generator).tensor_split(math.ceil(len(x) / recipe.batch_size))
        for step, batch in enumerate(progress(batches, f"epoch {epoch + 1}/{recipe.epochs}")):
            optimizer.param_groups[0]["lr"] = recipe.rate((epoch + step / len(batches)) / recipe.epochs)
            inputs = _augment(x[batch], recipe, generator).float().to(device)
            with torch.autocast("cpu", enabled=bool(recipe.bfloat16)):
                logits = network(inputs)
            loss = _loss(logits.float(), y[batch].to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
            is_timed = epoch == first_epoch and step + 1 == min(_STEPS_TIMED, len(batches))
            if is_timed and len(batches) > 2:
                steps = (recipe.epochs - first_epoch) * len(batches)
                announce_time("Training this network", (time.monotonic() - began) / (step + 1) * steps)
        losses.append(float(total) / len(batches))
        if not math.isfinite(losses[-1]):
            raise InputError(f"training diverged in epoch {epoch + 1}; lower the learning rate, or scale the inputs")
        if checkpoint is not None:
            _save(checkpoint, network, optimizer, losses)
    weights = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    return prefixed("weights", weights) | {"loss": torch.tensor(losses)}


def trained_network(
    architecture: Architecture, shape: Sequence[int], outputs: int, trained: Tensors, device: str = "cpu"
) -> nn.Module:
    network = build_network(architecture, shape, outputs, device)
    network.load_state_dict(section("weights", trained))
    return network.eval()
