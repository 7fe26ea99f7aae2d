# %% [markdown]
# # Why a ReLU network misses the gap between two rings
#
# A Bayesian network should be uncertain where it has seen no data. This tutorial finds a place where a ReLU network is
# not, shows that its prior is the cause, and mends it with another prior. It runs in a few seconds.
#
# ## The data
#
# The training points lie on two rings, one for each class. The data set also has out-of-distribution (OOD) points:
# in the centre, between the rings, and outside them.

# %%
import matplotlib.pyplot as plt
import torch

import pipeline as bo

data = bo.two_rings(seed=0)
print(len(data.x_train), "training points; OOD sets:", ", ".join(data.ood))

# %% [markdown]
# ## Two networks that differ in their activation
#
# An infinitely wide Bayesian network is a Gaussian process (GP), whose posterior has an exact formula. So nothing below
# can be blamed on a poor approximation. The maps show σ, the standard deviation of the prediction.

# %%
priors = {"ReLU": bo.MLP("relu", depth=2), "cosine": bo.MLP("cosine", depth=1, weight_variance=2.0)}
noise = bo.Gaussian(variance=0.02)
posteriors = {name: bo.exact_gp(prior, data.x_train, data.y_train, noise) for name, prior in priors.items()}

figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, (name, posterior) in zip(axes, posteriors.items(), strict=True):
    bo.plot_map(posterior, data, ax=ax)
    ax.set_title(f"{name} network")
plt.show()

# %% [markdown]
# The ReLU network's map is dark all over the middle: it is as certain between the rings as on them.
#
# The AUROC puts a number on that. It is the chance that an OOD point is more uncertain than a held-out point from the
# rings. A perfect detector has 1, and a guess has 0.5.

# %%
aurocs = {}
for name, posterior in posteriors.items():
    inside = posterior.predict(data.x_test).score
    aurocs[name] = {region: bo.ood_metrics(inside, posterior.predict(x).score).auroc for region, x in data.ood.items()}
    print(f"{name:>6}:", "  ".join(f"{region} {value:.2f}" for region, value in aurocs[name].items()))

assert aurocs["ReLU"]["between"] < 0.7 < aurocs["cosine"]["between"]

# %% [markdown]
# ## The cause is in the prior
#
# A prior says how much the function's value at one point tells about its value at another. Take a point in the middle
# of the gap, at a radius of 6. How strongly is it correlated with the other points on its ray, before any data?

# %%
radii = torch.linspace(0, 12, 121, dtype=torch.float64)
ray = torch.stack([radii, torch.zeros_like(radii)], dim=1)

figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
for (name, posterior), style in zip(posteriors.items(), ["-", "--"], strict=True):
    covariance = posterior.kernel(ray).to_dense().detach()
    sd = covariance.diagonal().sqrt()
    ax.plot(radii, covariance[60] / (sd[60] * sd), style, label=f"{name} network")
ax.axvspan(3, 4, color="0.88", label="the rings")
ax.axvspan(8, 9, color="0.88")
ax.set(xlabel="radius", ylabel="correlation with radius 6")
figure.legend(loc="outside right upper")
plt.show()

# %% [markdown]
# Under the ReLU prior, the correlation with both rings is nearly 1. Its functions are close to straight along a ray, so
# two rings of data all but fix the value between them. The network is right to be certain, given what it assumes. Under
# the cosine prior, the rings say much less about the gap.
#
# ## What follows
#
# More exact inference cannot help here, since this inference is exact. To detect a gap, choose a prior whose
# correlation falls with distance. To check a finite network, replace `bo.exact_gp` by `bo.hmc`. To see which
# prior suits your own data, [run an audit](../your-data.md).
#
# ---
#
# This page is made from the script [rings.py](rings.py). Run it with Python, or open it as a notebook:
# as it is in VS Code, or in Jupyter after `jupytext --to ipynb rings.py`.
