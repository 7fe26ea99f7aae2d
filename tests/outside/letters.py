"""A representation from outside the package."""

from dataclasses import dataclass

import torch

import pipeline as bo


@dataclass
class Letters(bo.Representation):
    """The share of each of the commonest letters in a line of text."""

    letters: int = 6

    def load(self, path):
        return path.read_text(encoding="utf-8").splitlines()

    def learn(self, inputs, seed):
        codes, counts = torch.tensor([ord(letter) for line in inputs for letter in line]).unique(return_counts=True)
        return {"codes": codes[counts.argsort(descending=True, stable=True)[: self.letters]]}

    def read(self, inputs):
        letters = list(map(chr, self.state["codes"].tolist()))
        return bo.Reading([[line.count(letter) / len(line) for letter in letters] for line in inputs])
