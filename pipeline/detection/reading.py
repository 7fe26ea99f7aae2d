"""What a representation makes of some inputs, and all scorers share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from pipeline.core.tensors import as_inputs


class Alarms(NamedTuple):
    """Each has a column for each guard. `strengths` is zero where the guard found nothing.

    A strength s below one is what a share 1 − s of ordinary rows shows. `weights` tell how far off a row is, with
    one for as far as any scorer's far rows.
    """

    strengths: np.ndarray
    weights: np.ndarray


@dataclass
class Reading:
    """Some inputs as numbers. A `Representation` of your own returns `Reading(features)`.

    Parameters
    ----------
    features : array of shape (inputs, features)
        What scorers take. It is kept as a float64 tensor.
    alarms, faults, rows : optional
        A table adds what its guards found, each row's bad cell or broken bound, and its rows for reasons and drift.
    blocks, outputs, logits, head, latent : optional
        A network adds each layer's activations and its outputs. A classifier adds its logits of shape
        (inputs, classes), any linear layer that gives them, and any belief about them.
    """

    features: Tensor
    _: KW_ONLY
    alarms: Alarms | None = None
    faults: np.ndarray | None = None
    rows: Any = None
    blocks: Sequence[Tensor] = ()
    logits: Tensor | None = None
    outputs: Tensor | None = None
    head: Any = None
    latent: Any = None

    def __post_init__(self) -> None:
        self.features = as_inputs(self.features).detach()

    def __len__(self) -> int:
        return len(self.features)

    def at(self, rows: Any) -> "Reading":
        """These rows of a network's reading, without the belief."""
        parts = {name: getattr(self, name) for name in ("features", "faults", "logits", "outputs")}
        chosen = {name: None if own is None else own[rows] for name, own in parts.items()}
        return Reading(**chosen, blocks=[block[rows] for block in self.blocks], head=self.head)  # type: ignore[arg-type]
