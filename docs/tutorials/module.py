# %% [markdown]
# # From your own module to a map and a verdict
#
# Does your architecture, under your prior, notice where it has seen no data? This tutorial samples the posterior of a
# plain torch module, checks the sampler, draws the uncertainty, and compares it with an exact reference. It mostly
# runs in under a minute.
#
# ## The module and its prior
#
# Any module will do whose output follows from its parameters and one input. `BayesianNetwork` gives it a prior, and
# leaves the module itself alone.

# %%
import matplotlib.pyplot as plt
from torch import nn

import pipeline as bo

module = nn.Sequential(nn.Linear(2, 40), nn.LayerNorm(40), nn.GELU(), nn.Linear(40, 1))
model = bo.BayesianNetwork(module, distribution="student_t", name="LayerNorm block")
print(model.label)

# %% [markdown]
# ## The question, before the answer
#
# The data lie on two rings. The RBF kernel notices the centre, the gap between the rings, and the outside. We will say
# that the network *keeps up* in a region if its AUROC there is at most 0.05 below that kernel's.

# %%
data = bo.two_rings(seed=0)
noise = bo.Gaussian(variance=0.1)
margin = 0.05

reference = bo.exact_gp(bo.rbf_kernel(), data.x_train, data.y_train, noise)
posterior = bo.hmc(model, data.x_train, data.y_train, noise, chains=8, warmup=150, draws=250, max_doublings=6)

# %% [markdown]
# ## Can the draws be trusted?
#
# Chains that have not mixed say nothing about the prior. R-hat should be near 1, the traces should overlap, and each
# chain's ranks should be even. Under this prior a chain now and then sticks for a while, so `max_doublings` lets
# `hmc` double its run until the checks pass.

# %%
diagnostics = posterior.diagnostics
print(f"converged: {diagnostics.converged}, R-hat {diagnostics.r_hat:.2f}, ESS {diagnostics.ess:.0f}")
assert diagnostics.converged

figure, axes = plt.subplots(1, 2, figsize=(10, 3), layout="constrained")
bo.plot_chains(posterior, data.ood["between"][:50], axes=axes)
plt.show()

# %% [markdown]
# ## The map
#
# Brighter means less certain.

# %%
fits = {"RBF kernel": reference, model.label: posterior}
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, (name, fit) in zip(axes, fits.items(), strict=True):
    bo.plot_map(fit, data, grid=61, ax=ax)
    ax.set_title(name)
plt.show()

# %% [markdown]
# ## The verdict

# %%
keeps_up = {}
for region, x in data.ood.items():
    aurocs = [bo.ood_metrics(fit.predict(data.x_test).score, fit.predict(x).score).auroc for fit in fits.values()]
    keeps_up[region] = aurocs[1] >= aurocs[0] - margin
    verdict = "keeps up" if keeps_up[region] else "falls behind"
    print(f"{region:>8}: RBF {aurocs[0]:.2f}, network {aurocs[1]:.2f}, {verdict}")

assert not keeps_up["between"]

# %% [markdown]
# The network falls behind between the rings. Its chains have converged, so the cause is the prior, and not the
# inference.
#
# That is one data set and one seed. To repeat it over seeds, with a report that judges your claim,
# [give the module a config](../your-prior.md#by-config). [Our own study](../studies.md#other-priors-over-the-weights)
# does so for eight changes to a ReLU network. There, two such blocks do find the gap, if the classes meet in it.
#
# ---
#
# This page is made from the script [module.py](module.py). Run it with Python, or open it as a notebook:
# as it is in VS Code, or in Jupyter after `jupytext --to ipynb module.py`.
