import numpy as np
import pytest
import torch
from sklearn.covariance import LedoitWolf

from pipeline.analysis.class_quality import classification_quality, doubt, fit_temperature
from pipeline.core.tensors import normal, seeded
from pipeline.detection.reading import Reading
from pipeline.detection.scorers.mahalanobis import Mahalanobis
from pipeline.detection.scorers.neighbours import NearestNeighbours

X, NEW = normal(seeded(0), 100, 3) @ normal(seeded(1), 3, 3), normal(seeded(2), 10, 3)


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
    scorer, (known, new) = NearestNeighbours(4), (Reading(x, blocks=[x]) for x in (X, 7 * NEW))
    torch.testing.assert_close(scorer.fit(scorer.takes(known)).score(scorer.takes(new)), expected, atol=1e-6, rtol=0)
