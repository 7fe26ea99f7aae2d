"""A module and an inference function from outside the package."""

import torch
from torch import nn

import pipeline as bo


class Block(nn.Sequential):
    def __init__(self, width=6):
        super().__init__(nn.LazyLinear(width), nn.LayerNorm(width), nn.GELU(), nn.Linear(width, 1))


def other_tool(model, x, y, likelihood):
    """Stands for another sampler. Its draws are of a line, whatever the data."""
    draws = {"slopes": torch.randn(4, 100, 2, generator=torch.Generator().manual_seed(0))}
    return bo.from_draws(lambda draw, inputs: inputs @ draw["slopes"], draws, likelihood, x=x)
