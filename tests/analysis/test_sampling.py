from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import pipeline as bo
from pipeline.core.tensors import normal, seeded, uniform
from pipeline.datasets.synthetic import regression_1d, two_rings

BOX = [(-1.0, 3.0), (0.0, 2.0)]
# At T = 0.5 this is a standard normal in x₁ and an exponential of rate 2 in x₂, cut off by the box.
KNOWN = [stats.truncnorm(-1, 3), stats.truncexpon(4, scale=0.5)]


def energy(x):
    return x[:, 0] ** 2 / 4 + x[:, 1]


def draw(sampler, temperature):
    if sampler == "rejection":
        return bo.rejection_sample(energy, BOX, 3000, temperature=temperature)
    return bo.langevin_sample(energy, BOX, [[2.9, 1.9]] * 3000, temperature=temperature, steps=200)


@pytest.mark.parametrize("sampler", ["rejection", "langevin"])
def test_samples_follow_a_known_density(sampler):
    right = draw(sampler, 0.5)
    wrong = draw(sampler, 0.7)
    for axis, known in enumerate(KNOWN):
        assert stats.kstest(right.x[:, axis], known.cdf).pvalue > 0.01
        assert stats.kstest(wrong.x[:, axis], known.cdf).pvalue < 0.01
    torch.testing.assert_close(right.energy, energy(right.x))


def test_acceptance_is_the_mass_under_the_envelope():
    mass = np.sqrt(2 * np.pi) * (stats.norm.cdf(3) - stats.norm.cdf(-1)) * (1 - np.exp(-4)) / 2
    assert draw("rejection", 0.5).acceptance == pytest.approx(mass / 8, rel=0.05)


@pytest.mark.parametrize(
    ("name", "density"),
    [("std", lambda v: np.exp(-np.sqrt(v))), ("variance", lambda v: np.exp(-v)), ("log_density", lambda v: 1 - v)],
)
def test_each_energy_of_a_posterior(name, density):
    posterior = bo.exact_gp(bo.rbf_kernel(), [0.0], [1.0], bo.Gaussian(0.1))
    axis = np.linspace(-3, 3, 4001)
    cumulative = density(1 - np.exp(-(axis**2)) / 1.1).cumsum()
    exact = bo.rejection_sample(posterior, (-3, 3), 2000, energy=name, temperature=1)
    chains = bo.langevin_sample(posterior, (-3, 3), np.zeros(2000), energy=name, temperature=1, steps=150)
    for samples in (exact, chains):
        assert stats.kstest(samples.x[:, 0], lambda x: np.interp(x, axis, cumulative / cumulative[-1])).pvalue > 0.01


@pytest.mark.parametrize(
    ("source", "bounds", "message"),
    [
        (lambda x: x[:, 0], (-1, 1), "envelope"),
        (lambda x: x.square().sum(1), [(-5, 5)] * 50, "langevin_sample"),
        (lambda x: x[:, 0] * torch.nan, (0, 1), "NaN"),
        (energy, (1, 0), "low below high"),
        ("posterior", (0, 1), "needs a posterior"),
    ],
)
def test_rejection_refuses_with_a_cause(source, bounds, message):
    with pytest.raises(bo.InputError, match=message):
        bo.rejection_sample(source, bounds)


def test_mmd_is_the_textbook_sum():
    x = normal(seeded(0), 7, 3).numpy()
    y = normal(seeded(1), 11, 3).numpy() + 1
    median = np.median(pdist(np.vstack([x, y]), "sqeuclidean"))

    def mean_kernel(distances):
        return np.mean([np.exp(-distances / (2 * median * share**2)) for share in (1 / 8, 1 / 4, 1 / 2, 1)])

    within = mean_kernel(pdist(x, "sqeuclidean")) + mean_kernel(pdist(y, "sqeuclidean"))
    assert bo.mmd_test(x, y).mmd == pytest.approx(within - 2 * mean_kernel(cdist(x, y, "sqeuclidean")))
    assert bo.mmd_test(np.ones((5, 2)), np.ones((4, 2))).p_value == 1


def test_mmd_keeps_its_level_and_has_power():
    generator = seeded(0)

    def rejections(shift, trials):
        sets = ((normal(generator, 30, 3), normal(generator, 40, 3) + shift) for _ in range(trials))
        return sum(bo.mmd_test(*pair, permutations=99, seed=i).p_value <= 0.05 for i, pair in enumerate(sets))

    assert stats.binomtest(rejections(0, 400), 400, 0.05).pvalue > 0.01
    assert rejections(1, 50) >= 45


def test_reverse_test_prefers_a_local_prior_on_the_rings():
    data = two_rings(train_size=100)
    tests = [
        bo.reverse_test(
            bo.exact_gp(model, data.x_train, data.y_train, bo.Gaussian(0.01)), data.x_train, data.x_test, (-20, 20)
        )
        for model in (bo.rbf_kernel(), bo.linear_kernel())
    ]
    assert tests[0].mmd < tests[1].mmd
    assert tests[1].p_value < 0.01


def short_hmc(x, y):
    with pytest.warns(bo.ConvergenceWarning):
        return bo.hmc(bo.MLP("cosine", width=30), x, y, bo.Gaussian(0.2), chains=2, warmup=30, draws=40)


@pytest.mark.parametrize("fit", [lambda x, y: bo.exact_gp(bo.MLP("cosine"), x, y, bo.Gaussian(0.2)), short_hmc])
def test_replay_remembers_the_first_of_three_tasks(fit):
    tasks = [regression_1d(intervals=[span]) for span in ([1, 3], [3, 5], [5, 7])]
    steps = bo.replay(fit, [(task.x_train, task.y_train) for task in tasks], (0, 8))

    def error(posterior):
        return (posterior.predict(tasks[0].x_test).mean - tasks[0].function(tasks[0].x_test)).square().mean()

    assert [len(step.x_replayed) for step in steps] == [0, 20, 40]
    assert error(steps[-1].posterior) < error(fit(tasks[-1].x_train, tasks[-1].y_train)) / 5
    # A sampled posterior holds its training data in its density.
    assert getattr(steps[-1].posterior, "density", None) is None
    assert 0.2 < bo.langevin_sample(steps[-1].posterior, (0, 8), tasks[0].x_train, steps=60).acceptance < 0.95


@pytest.mark.parametrize("fit", [lambda x, y: bo.exact_gp(bo.rbf_kernel(), x, y, bo.Gaussian(0.01)), short_hmc])
def test_image_plane_holds_its_images_at_their_true_distances(fit):
    x = uniform(seeded(0), 15, 9).repeat(2, 1)
    candidates = uniform(seeded(1), 20, 9)
    posterior = fit(x, x[:, 0])
    plane = bo.image_plane(posterior, x, candidates, grid=21)
    gamma = candidates[posterior.predict(candidates).variance.argmax()]
    nearest = (x[:15] - gamma).norm(dim=1).argsort()[:2]
    torch.testing.assert_close(plane.images[:3], torch.cat([x[nearest], gamma[None]]))
    torch.testing.assert_close(torch.pdist(plane.positions), torch.pdist(plane.images))
    torch.testing.assert_close(plane.at_images.std[3], plane.predictive.std.min())
    row, column = divmod(int(plane.predictive.std.argmin()), 21)
    left, right, bottom, top = plane.extent
    assert plane.positions[3].tolist() == pytest.approx(
        [left + column * (right - left) / 20, bottom + row * (top - bottom) / 20]
    )
    with pytest.raises(bo.InputError, match="one line"):
        bo.image_plane(posterior, x[:1], candidates)


def test_an_interpolated_plane_is_the_computed_one_from_fewer_predictions():
    x = uniform(seeded(0), 15, 9)
    candidates = uniform(seeded(1), 20, 9)
    posterior = bo.exact_gp(bo.rbf_kernel(), x, x[:, 0], bo.Gaussian(0.01))
    asked = []

    def predict(inputs):
        asked.append(len(inputs))
        return posterior.predict(inputs)

    computed = bo.image_plane(posterior, x, candidates)
    interpolated = bo.image_plane(SimpleNamespace(predict=predict), x, candidates, interpolate=True)
    torch.testing.assert_close(interpolated.predictive.std, computed.predictive.std, rtol=0.01, atol=0)
    assert sum(asked) < 101**2 / 2
