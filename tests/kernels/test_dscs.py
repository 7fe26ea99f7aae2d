import torch

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.kernels.dscs import dscs_diagonal
from pipeline.kernels.standard import gram


def test_known_values():
    x = torch.tensor([[2.0], [1.0], [-1.0]])
    torch.testing.assert_close(
        gram(bo.DSCSKernel(), x, x), torch.tensor([[8 / 3, 5 / 6, 0], [5 / 6, 1 / 3, 0], [0, 0, 1 / 3]])
    )


def test_kernel_is_the_limit_of_evenly_placed_relu_features():
    x = normal(seeded(0), 6, 3)
    step = 1e-3
    knots = torch.arange(step / 2, 5, step).double()
    features = torch.cat([(x[..., None] - knots).relu(), (-x[..., None] - knots).relu()], -1).flatten(1)
    expected = features @ features.T * step / 3
    torch.testing.assert_close(gram(bo.DSCSKernel(), x, x), expected, atol=1e-5, rtol=0)
    for diagonal in (bo.DSCSKernel()(x, diag=True), dscs_diagonal(x)):
        torch.testing.assert_close(diagonal, expected.diagonal(), atol=1e-5, rtol=0)
