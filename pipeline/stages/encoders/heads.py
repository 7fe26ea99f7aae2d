"""A head for a task's classes, for the scorers that need logits, where the network has none or has another."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from pipeline.detection.reading import NetworkReading
from pipeline.detection.scorers.random_features import softmax_weights

_PRECISIONS = (1.0, 0.1, 0.01, 0.001)


def linear_head(train: NetworkReading, y: Tensor, validation: NetworkReading, validation_y: Tensor) -> nn.Linear:
    """A softmax regression on the last features. The validation inputs' likelihood chooses its prior."""
    centre = train.features.mean(0)
    scale = (train.features - centre).norm(dim=1).mean()

    def with_intercept(reading: NetworkReading) -> Tensor:
        return nn.functional.pad((reading.features - centre) / scale, (0, 1), value=1.0)

    x, held_out = with_intercept(train), with_intercept(validation)
    fits = [softmax_weights(x, y, precision) for precision in _PRECISIONS]
    weights = min(fits, key=lambda fit: float(nn.functional.cross_entropy(held_out @ fit, validation_y)))
    head = nn.Linear(len(centre), weights.shape[1], dtype=torch.float64)
    head.load_state_dict({"weight": weights[:-1].T / scale, "bias": weights[-1] - centre @ weights[:-1] / scale})
    return head.requires_grad_(False)


def with_head(reading: NetworkReading, head: nn.Linear) -> NetworkReading:
    return replace(reading, logits=head(reading.features), head=head)
