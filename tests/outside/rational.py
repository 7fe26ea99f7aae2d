"""A kernel from outside the package."""

from dataclasses import asdict, dataclass

from gpytorch.kernels import RQKernel

import pipeline as bo


@dataclass
class RationalQuadratic(bo.Model):
    lengthscale: float = 1.0
    label = "rational quadratic"

    def kernel(self):
        return self.started(RQKernel().double(), self.lengthscale, 1)

    def started(self, kernel, lengthscale, dimension):
        kernel.lengthscale = lengthscale
        return kernel

    def hyperparameters(self, kernel):
        return {"lengthscale": kernel.lengthscale.item(), "alpha": kernel.alpha.item()}

    def arguments(self):
        return asdict(self)
