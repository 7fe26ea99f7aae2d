import pytest
import torch

from pipeline.datasets import synthetic


@pytest.mark.parametrize(
    "make",
    [synthetic.gaussian_mixture, synthetic.two_rings, synthetic.blobs, synthetic.regression_1d, synthetic.periodic],
)
def test_regions_are_apart_and_seeds_repeat(make):
    data = make(seed=3)
    assert data.contains(data.x_test).double().mean() > 0.97
    assert all(len(points) == 500 and not data.contains(points).any() for points in data.ood.values())
    assert data.provenance.hashes == make(seed=3).provenance.hashes != make(seed=4).provenance.hashes


def test_section_f_settings():
    mixture = synthetic.gaussian_mixture(test_size=20_000)
    rings = synthetic.two_rings()
    upper = mixture.x_test[mixture.y_test > 0]
    torch.testing.assert_close(upper.T.cov(), 0.5 * torch.eye(2).double(), atol=0.03, rtol=0)
    assert upper.mean(0).tolist() == pytest.approx([2, 2], abs=0.03)
    assert (rings.x_train.norm(dim=1) > 6).tolist() == (rings.y_train > 0).tolist()
    assert (len(mixture.x_train), len(rings.x_train), int(rings.y_train.sum())) == (20, 50, 0)
