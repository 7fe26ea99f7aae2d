"""An inference method from outside the package, with a posterior of its own."""

from dataclasses import dataclass

import torch

import pipeline as bo


class SubsetPosterior(bo.Posterior):
    diagnostics = bo.Diagnostics(converged=True)

    def __init__(self, model, x, y, noise_variance):
        self.noise_variance, self.gp = noise_variance, bo.exact_gp(model, x, y, bo.Gaussian(noise_variance))

    def predict(self, x):
        return self.gp.predict(x)

    def state(self):
        return {"x": self.gp.x, "y": self.gp.y}, {"noise_variance": self.noise_variance}

    @classmethod
    def restored(cls, tensors, header, model):
        return cls(model, tensors["x"], tensors["y"], header["noise_variance"])


@dataclass
class Subset(bo.InferenceMethod):
    """The GP on some random rows."""

    rows: int = 10
    label = "subset of data"

    def check(self, model, likelihood):
        if likelihood.noise_variance is None:
            raise bo.InputError("a subset of data needs the Gaussian likelihood")

    def fit(self, model, x, y, likelihood, seed, probes):
        chosen = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))[: self.rows]
        return SubsetPosterior(model, x[chosen], y[chosen], likelihood.noise_variance)
