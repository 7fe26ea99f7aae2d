import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm
from scipy.special import logsumexp
from sklearn.covariance import LedoitWolf
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression

from pipeline.analysis.class_quality import classification_quality, doubt, fit_temperature
from pipeline.analysis.metrics import ood_metrics
from pipeline.core.tensors import normal, seeded
from pipeline.detection.reading import NetworkReading
from pipeline.detection.scorers.mahalanobis import Mahalanobis, RelativeMahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.detection.scorers.network_views import NetworkViews
from pipeline.detection.scorers.random_features import RandomFeatureGP, softmax_weights
from pipeline.detection.scorers.virtual_logit import VirtualLogit
from pipeline.detection.scorers.whitening import Whitened

X, NEW = normal(seeded(0), 100, 3) @ normal(seeded(1), 3, 3), normal(seeded(2), 10, 3)


def reading_of(features, **parts):
    """Of a network with one block."""
    return NetworkReading(features, blocks=[features], outputs=features[:, :0], **parts)


def test_distance_scores():
    np.testing.assert_allclose(Mahalanobis().fit(X).score(NEW), LedoitWolf().fit(X).mahalanobis(NEW))
    two = Mahalanobis().fit(torch.cat([X, X + 50]), torch.arange(200) // 100)
    torch.testing.assert_close(two.score(NEW + 50), two.score(NEW))
    torch.testing.assert_close(NearestNeighbours(4).fit(X).score(NEW), torch.cdist(NEW, X).sort(1).values[:, 3])


def test_temperature_undoes_a_known_overconfidence():
    logits = 2 * normal(seeded(0), 20_000, 5)
    y = torch.multinomial(logits.softmax(1), 1, generator=seeded(1))[:, 0]
    assert fit_temperature(3 * logits, y) == pytest.approx(3, rel=0.05)
    assert classification_quality(logits.softmax(1), y)["ece"] < 0.02


def test_quality_by_hand_and_doubt_below_rounding():
    probabilities = torch.tensor([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7]]).double()
    expected = {
        "test_accuracy": 2 / 3,
        "nll": -np.log(0.9 * 0.1 * 0.7) / 3,
        "ece": (0.8 + 0.3) / 3,
        "confidence": 2.5 / 3,
    }
    assert classification_quality(probabilities, torch.tensor([0, 1, 1])) == pytest.approx(expected)
    assert doubt(torch.tensor([[0, 50.0], [0, 60.0]]).double().softmax(1)).diff() < 0


def test_neighbours_of_embeddings_are_found_on_the_sphere():
    expected = NearestNeighbours(4).fit(X / X.norm(dim=1, keepdim=True)).score(NEW / NEW.norm(dim=1, keepdim=True))
    scorer, (known, new) = NearestNeighbours(4), (reading_of(x) for x in (X, 7 * NEW))
    torch.testing.assert_close(scorer.fit(scorer.takes(known)).score(scorer.takes(new)), expected, atol=1e-6, rtol=0)


def test_relative_mahalanobis_takes_one_gaussian_from_the_nearest_class():
    centred, both = (X - X.mean(0)).numpy(), torch.cat([X, X + 3])
    within = LedoitWolf(assume_centered=True).fit(np.concatenate([centred, centred]))
    nearest = np.minimum(*(within.mahalanobis(NEW - X.mean(0) - shift) for shift in (0, 3)))
    found = RelativeMahalanobis().fit(both, torch.arange(200) // 100).score(NEW)
    away, overall = (NEW - both.mean(0)).numpy(), np.linalg.inv(within.covariance_ + np.full((3, 3), 1.5**2))
    np.testing.assert_allclose(found, nearest - (away @ overall * away).sum(1))


@pytest.mark.parametrize("rows", [100, 8])
def test_whitening_gives_the_distances_under_the_shrunk_covariance(rows):
    x, new = (normal(seeded(seed), count, 12) * torch.arange(12) for seed, count in ((0, rows), (1, 5)))
    covariance = np.cov(x.T, bias=True)
    root = sqrtm(np.linalg.inv(np.eye(12) + covariance / covariance.diagonal().mean()))
    expected = torch.cdist(*(rows @ torch.from_numpy(root) for rows in (new, x))).amin(1)
    torch.testing.assert_close(Whitened(NearestNeighbours(1)).fit(x).score(new), expected, rtol=1e-5, atol=0)


def test_vim_is_the_scaled_residual_less_the_energy():
    head, x, new = (
        torch.nn.Linear(6, 3).double().requires_grad_(False),
        normal(seeded(0), 100, 6),
        normal(seeded(1), 9, 6),
    )
    origin = np.linalg.lstsq(head.weight.numpy(), -head.bias.numpy())[0]
    rest = np.linalg.svd(x.numpy() - origin)[2][2:]
    known, residual = (np.linalg.norm((rows.numpy() - origin) @ rest.T, axis=1) for rows in (x, new))
    expected = float(head(x).amax(1).mean()) / known.mean() * residual - logsumexp(head(new).numpy(), 1)
    train, test = (reading_of(rows, logits=head(rows), head=head) for rows in (x, new))
    np.testing.assert_allclose(VirtualLogit(2).fit(train).score(test), expected)


def test_random_features_approach_the_rbf_gp_and_their_head_is_a_softmax_regression():
    known, new = (torch.nn.functional.normalize(rows) for rows in (X[:12], NEW))
    exact = GaussianProcessRegressor(RBF(0.3 * float(torch.pdist(known).median())), alpha=0.1, optimizer=None)
    expected = exact.fit(known, np.zeros(12)).predict(new, return_std=True)[1] ** 2
    np.testing.assert_allclose(RandomFeatureGP(2000, 0.3, 0.1).fit(known).score(new), expected, atol=0.06)
    y = torch.arange(100) % 3
    weights = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(X, y).coef_.T
    np.testing.assert_allclose(softmax_weights(X, y, 2.0), weights, atol=2e-3)


@pytest.mark.parametrize(
    ("classes", "head", "views"),
    [("real", None, 4), ("real", "other", 4), ("real", "its own", 3), ("random", None, 2), ("one each", None, 2)],
)
def test_classes_that_no_head_knows_become_views_and_find_a_class_between_them(classes, head, views):
    def reading(y, seed):
        x = normal(seeded(seed), len(y), 40) + 3.5 * torch.cat([torch.eye(40)[:3], torch.zeros(1, 40)])[y]
        return reading_of(x, logits={"its own": x[:, :3], "other": x[:, 3:6], None: None}[head])

    y = torch.arange(300) % 3
    labels = {"real": y, "random": torch.arange(300) // 100, "one each": torch.arange(300)}[classes]
    fitted, inside, outside = NetworkViews().fit(reading(y, 0), labels), reading(y, 1), reading(y * 0 + 3, 2)
    assert len(fitted.surprises(inside)) == views
    if views == 4:
        plain = NetworkViews().fit(reading(y, 0))
        found, without = (ood_metrics(scorer.score(inside), scorer.score(outside)).auroc for scorer in (fitted, plain))
        assert found > without > 0.9
