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
from torch import nn

import pipeline as bo
from pipeline.core.tensors import normal, one_thread, seeded
from pipeline.datasets.synthetic import gaussian_mixture
from pipeline.inference.mcmc.convergence import Limits, judge_chains, r_hat_and_ess
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import SampledPosterior, function_values
from pipeline.plots.fields import grid_points
from pipeline.support.files import packaged
from tests.benchmarks.measure import Finding, in_new_process

DATA = gaussian_mixture()
PROBES = grid_points((-10, 10), 2, 7)
NOISE = 0.02
WARMUP, DRAWS = 200, 500
CHAINS = OmegaConf.load(packaged("conf") / "budget/cpu.yaml").hmc.chains


def rate(model, weights, seconds):
    _, ess = r_hat_and_ess(function_values(model, weights, PROBES))
    return ess / seconds


class Cosine(nn.Module):
    def forward(self, x):
        return x.cos()


def as_module(model):
    """The same network, as a user would write it."""
    layers = []
    for fan_in in [2, *[model.width] * (model.depth - 1)]:
        layers += [nn.Linear(fan_in, model.width), {"cosine": Cosine, "relu": nn.ReLU}[model.activation]()]
    return bo.BayesianNetwork(nn.Sequential(*layers, nn.Linear(model.width, 1)))


def with_our(sampler, model, chains):
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"), one_thread():
        posterior = sampler(
            model, DATA.x_train, DATA.y_train, bo.Gaussian(NOISE), chains=chains, warmup=WARMUP, draws=DRAWS
        )
    return rate(posterior.model, posterior.weights, time.process_time() - start)


def with_numpyro(model):
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    import jax
    import jax.numpy as jnp
    from numpyro.infer.hmc import hmc

    jax.config.update("jax_enable_x64", True)
    activation = {"cosine": jnp.cos, "relu": jax.nn.relu}[model.activation]
    x, y = jnp.asarray(DATA.x_train.numpy()), jnp.asarray(DATA.y_train.numpy())

    def network(weights):
        sizes = [2, *[model.width] * model.depth, 1]
        units = x
        first = 0
        for fan_in, width in pairwise(sizes):
            end = first + fan_in * width
            output = units @ weights[first:end].reshape(fan_in, width) / fan_in**0.5 + weights[end : end + width]
            units = activation(output)
            first = end + width
        return output[:, 0]

    start = normal(seeded(0), 1, model.weight_count(2))
    np.testing.assert_allclose(network(jnp.asarray(start[0].numpy())), model.function(start, DATA.x_train)[0])
    initialise, advance = hmc(lambda w: w @ w / 2 + ((network(w) - y) ** 2).sum() / (2 * NOISE), algo="NUTS")
    state = initialise(jnp.asarray(start[0].numpy()), WARMUP, rng_key=jax.random.PRNGKey(0))

    def step(state, _):
        state = advance(state)
        return state, state.z

    def chain(state):
        _, draws = jax.lax.scan(step, state, length=WARMUP + DRAWS)
        return draws[WARMUP:]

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
        target.form,
        normal(seeded(0), 4, 250, model.weight_count(2)),
        judge_chains(1, 0, 0, 0, Limits()),
        target,
    )
    return lambda: posterior.predict(grid_points((-10, 10), 2, 200))


def findings():
    for model, target in ((bo.MLP("cosine"), 25), (bo.MLP("relu", depth=2), 35)):
        ours = with_our(bo.hmc, model, CHAINS)
        theirs = with_numpyro(model)
        detail = f"{ours:.1f} and {theirs:.1f} ESS/s"
        yield Finding(f"hmc over NumPyro, {model.label}", detail, ours / theirs, at_least=target)
        wrapped = with_our(bo.hmc, as_module(model), CHAINS)
        detail = f"{wrapped:.1f} ESS/s"
        yield Finding(f"hmc on a module over the built-in, {model.label}", detail, wrapped / ours, at_least=0.4)
        yield Finding(f"hmc on a module over NumPyro, {model.label}", detail, wrapped / theirs, at_least=15)

    ours = with_our(bo.nuts, bo.MLP("cosine"), chains=1)
    theirs = with_plain_pyro(bo.MLP("cosine"))
    detail = f"{ours:.1f} and {theirs:.1f} ESS/s"
    yield Finding("nuts over plain Pyro, 1-layer cosine", detail, ours / theirs, at_least=5)

    usage = in_new_process(prepare_wide_prediction)
    what = "peak MB of a 200 × 200 map from 1,000 RBF networks"
    yield Finding(what, f"{usage.seconds:.0f} s", usage.peak_mb, at_most=2000)
