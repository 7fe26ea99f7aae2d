"""Smallest bulk ESS of f on a 7 × 7 grid, per CPU second, warm-up included. All run on one thread."""

import os
import time
import warnings
from itertools import pairwise

import numpy as np
import pyro
import pyro.distributions
import torch
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.core.tensors import normal, one_thread, seeded
from pipeline.datasets.synthetic import gaussian_mixture
from pipeline.inference.mcmc.convergence import Limits, judge_chains, r_hat_and_ess
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import SampledPosterior, function_values
from pipeline.plots.fields import grid_points
from pipeline.support.files import packaged
from tests.benchmarks.measure import Finding, in_new_process

DATA, PROBES, NOISE = gaussian_mixture(), grid_points((-10, 10), 2, 7), 0.02
WARMUP, DRAWS = 200, 500
CHAINS = OmegaConf.load(packaged("conf") / "budget/cpu.yaml").hmc.chains


def rate(model, weights, seconds):
    return r_hat_and_ess(function_values(model, weights, PROBES))[1] / seconds


def ours(sampler, model, chains):
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"), one_thread():
        posterior = sampler(
            model, DATA.x_train, DATA.y_train, bo.Gaussian(NOISE), chains=chains, warmup=WARMUP, draws=DRAWS
        )
    return rate(model, posterior.weights, time.process_time() - start)


def with_numpyro(model):
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    import jax
    import jax.numpy as jnp
    from numpyro.infer.hmc import hmc

    jax.config.update("jax_enable_x64", True)
    activation = {"cosine": jnp.cos, "relu": jax.nn.relu}[model.activation]
    x, y = jnp.asarray(DATA.x_train.numpy()), jnp.asarray(DATA.y_train.numpy())

    def network(weights):
        units, at, sizes = x, 0, [2, *[model.width] * model.depth, 1]
        for fan_in, width in pairwise(sizes):
            end = at + fan_in * width
            output = units @ weights[at:end].reshape(fan_in, width) / fan_in**0.5 + weights[end : end + width]
            units, at = activation(output), end + width
        return output[:, 0]

    start = normal(seeded(0), 1, model.weight_count(2))
    np.testing.assert_allclose(network(jnp.asarray(start[0].numpy())), model.function(start, DATA.x_train)[0])
    initialise, advance = hmc(lambda w: w @ w / 2 + ((network(w) - y) ** 2).sum() / (2 * NOISE), algo="NUTS")
    state = initialise(jnp.asarray(start[0].numpy()), WARMUP, rng_key=jax.random.PRNGKey(0))

    def chain(state):
        return jax.lax.scan(lambda s, _: ((s := advance(s)), s.z), state, length=WARMUP + DRAWS)[1][WARMUP:]

    compiled = jax.jit(chain).lower(state).compile()
    began = time.process_time()
    weights = np.array(compiled(state))
    return rate(model, torch.from_numpy(weights)[None], time.process_time() - began)


def with_plain_pyro(model):
    def program():
        weights = pyro.sample(
            "w", pyro.distributions.Normal(torch.zeros(model.weight_count(2)).double(), 1).to_event(1)
        )
        f = model.function(weights[None], DATA.x_train)[0]
        pyro.sample("y", pyro.distributions.Normal(f, NOISE**0.5).to_event(1), obs=DATA.y_train)

    torch.manual_seed(0)
    start = time.process_time()
    with one_thread():
        run = pyro.infer.MCMC(pyro.infer.NUTS(program), DRAWS, WARMUP, disable_progbar=True)
        run.run()
    return rate(model, run.get_samples()["w"][None], time.process_time() - start)


def prepare_wide_prediction():
    model = bo.RBFNetwork(width=500)
    target = Density.of(model, DATA.x_train, DATA.y_train, bo.Gaussian(NOISE), True)
    posterior = SampledPosterior(
        model,
        target.likelihood,
        2,
        normal(seeded(0), 4, 250, model.weight_count(2)),
        judge_chains(1, 0, 0, 0, Limits()),
        target,
    )
    return lambda: posterior.predict(grid_points((-10, 10), 2, 200))


def findings():
    for model, target in ((bo.MLP("cosine"), 25), (bo.MLP("relu", depth=2), 35)):
        own, peer = ours(bo.hmc, model, CHAINS), with_numpyro(model)
        yield Finding(
            f"hmc over NumPyro, {model.label}", f"{own:.1f} and {peer:.1f} ESS/s", own / peer, at_least=target
        )
    own, peer = ours(bo.nuts, bo.MLP("cosine"), 1), with_plain_pyro(bo.MLP("cosine"))
    yield Finding("nuts over plain Pyro, 1-layer cosine", f"{own:.1f} and {peer:.1f} ESS/s", own / peer, at_least=5)
    seconds, _, peak = in_new_process(prepare_wide_prediction)
    yield Finding("peak MB of a 200 × 200 map from 1,000 RBF networks", f"{seconds:.0f} s", peak, at_most=2000)
