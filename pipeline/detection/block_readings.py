"""What a network's blocks and logits make of its inputs, as one row of numbers for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.detection.scorers.on_blocks import COMPARED, BlockScorer
from pipeline.inference.batches import batches
from pipeline.inference.network_inputs import Inputs
from pipeline.inference.trained.taps import Tap, TappedNetwork


def over_space(activations: Tensor, x: Inputs) -> Tensor:
    """The mean over places or tokens, which leaves the channels."""
    activations = activations if activations.dtype == torch.float64 else activations.float()
    if activations.ndim == 3:
        # Tokens and an image's patches come before their channels. A convolution along a signal has them after.
        is_signal = x.first.ndim == 3 and activations.shape[1] != x.first.shape[1]
        activations = activations.mean(2 if is_signal else 1)
    elif activations.ndim > 3:
        activations = activations.mean(tuple(range(2, activations.ndim)))
    return activations.reshape(len(activations), -1).cpu().to(torch.float64, copy=True)


def joined(blocks: Sequence[Tensor], logits: Tensor) -> Tensor:
    """A single logit f stands for the two classes' logits ∓f/2."""
    return torch.cat([*blocks, *([-logits / 2, logits / 2] if logits.shape[1] == 1 else [logits])], 1)


@dataclass(frozen=True)
class BlockReader:
    """A row holds the activations at each of the `taps`, averaged over space, and then the logits."""

    tapped: TappedNetwork
    taps: list[Tap]

    @classmethod
    def of(cls, tapped: TappedNetwork, layers: str | Sequence[str], example: Tensor | Inputs) -> "BlockReader":
        """The head's input is always the last."""
        head = Tap(tapped.head, True)
        return cls(tapped, [*(tap for tap in tapped.hidden_taps(layers, example) if tap != head), head])

    def blocks(self, x: Tensor | Inputs) -> tuple[list[Tensor], Tensor]:
        seen, x = {}, Inputs.of(x)
        _, logits = self.tapped.run(x, self.taps, lambda tap, value: seen.update({tap: over_space(value, x)}))
        return [seen[tap] for tap in self.taps], logits

    def widths(self, example: Tensor | Inputs) -> list[int]:
        return [block.shape[1] for block in self.blocks(example)[0]]

    def rows(self, x: Tensor | Inputs) -> Tensor:
        return joined(*self.blocks(x))


def fitted_on_blocks(reader: BlockReader, x: Tensor, y: Tensor, seed: int) -> dict[str, BlockScorer]:
    """The scorers that the experiments compare, by name."""
    rows, widths = torch.cat([reader.rows(batch) for batch, _ in batches(x)]), reader.widths(x[:2])
    return {kind.stable_name: kind(widths).fit(rows, y, seed) for kind in COMPARED}
