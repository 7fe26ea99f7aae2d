"""The slides' "vanilla GP + DSCS": a variational GP on the inputs, with a frozen network's logits as its mean."""

import gpytorch
import torch
from gpytorch.variational import CholeskyVariationalDistribution, VariationalStrategy
from torch import Tensor

from pipeline.core.tensors import seeded
from pipeline.inference.latent import Latent
from pipeline.kernels.dscs import DSCSKernel
from pipeline.networks.batches import BATCH_SIZE
from pipeline.support.progress import progress

_DRAWS = 10


class ResidualGP(gpytorch.models.ApproximateGP):
    """f = logits + r, with one r ~ GP(0, s·k) for each class, and fixed inducing inputs."""

    def __init__(self, inducing: Tensor, classes: int) -> None:
        belief = CholeskyVariationalDistribution(len(inducing), torch.Size([classes]), mean_init_std=0)
        super().__init__(VariationalStrategy(self, inducing, belief, learn_inducing_locations=False))
        self.kernel = gpytorch.kernels.ScaleKernel(DSCSKernel())

    def forward(self, x: Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(x.shape[:-1]), self.kernel(x))

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        residual = self(x.flatten(1).float())
        return residual.mean.T, residual.variance.T

    @torch.no_grad()
    def latent(self, x: Tensor, logits: Tensor) -> Latent:
        means, variances = zip(*map(self.moments, x.split(BATCH_SIZE)), strict=True)
        return Latent(logits + torch.cat(means), torch.cat(variances).double())


def residual_gp(x: Tensor, logits: Tensor, y: Tensor, *, inducing: int, steps: int, seed: int) -> ResidualGP:
    """Maximise the ELBO, E_q log softmax(f)_y − KL(q ‖ p)/N, on random batches."""
    generator = seeded(seed)
    with torch.random.fork_rng([]):
        gp = ResidualGP(x[torch.randperm(len(x), generator=generator)[:inducing]].flatten(1).float(), logits.shape[1])
        optimizer = torch.optim.Adam(gp.parameters(), 0.02)
        for _ in progress(range(steps), "GP + DSCS"):
            batch = torch.randint(len(x), (128,), generator=generator)
            mean, variance = gp.moments(x[batch])
            f = logits[batch].float() + mean + variance.sqrt() * torch.randn(_DRAWS, *mean.shape, generator=generator)
            misfit = torch.nn.functional.cross_entropy(f.flatten(0, 1), y[batch].repeat(_DRAWS))
            optimizer.zero_grad()
            (misfit + gp.variational_strategy.kl_divergence().sum() / len(x)).backward()
            optimizer.step()
    return gp.eval()
