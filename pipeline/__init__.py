"""Bayesian uncertainty as an out-of-distribution score.

The names in `__all__` are the public API. Each loads on first use, so that the command line starts
without torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_NAMES = {
    "run.results.loaded": "load_run",
    "run.network_audit": "audit",
    "run.network_table": "rgpr_table",
    "plots.map_panels": "plot_map",
    "plots.chains": "plot_chains",
    "support.errors": "InputError ConvergenceWarning",
    "core.types": "Dataset Predictive",
    "datasets.synthetic": "gaussian_mixture two_rings blobs regression_1d periodic",
    "kernels.standard": "rbf_kernel matern_kernel periodic_kernel linear_kernel",
    "kernels.dscs": "DSCSKernel",
    "models.model": "Model",
    "models.mlp": "MLP",
    "models.modules.bayesian_network": "BayesianNetwork",
    "models.rbf_network": "RBFNetwork",
    "models.ntk": "NTK",
    "models.image_priors": "Convolutional PooledConvolutional",
    "models.combined": "Sum Product",
    "models.likelihoods": "Gaussian Bernoulli Softmax",
    "inference.method": "InferenceMethod",
    "inference.posterior": "Posterior Diagnostics",
    "inference.gp.exact": "exact_gp",
    "inference.gp.local": "local_gp",
    "inference.mcmc.hmc": "hmc",
    "inference.mcmc.nuts": "nuts",
    "inference.mcmc.gp_classification": "gp_hmc",
    "inference.mcmc.imported": "from_draws",
    "inference.approximate.ensemble": "deep_ensemble",
    "inference.approximate.repulsive": "repulsive_ensemble",
    "inference.approximate.weight_averaging": "swag",
    "inference.approximate.stochastic_hmc": "sghmc",
    "inference.approximate.mean_field": "mean_field",
    "inference.approximate.dropout": "monte_carlo_dropout",
    "inference.approximate.full_laplace": "full_laplace",
    "inference.trained.laplace": "last_layer_laplace",
    "inference.trained.rgpr": "rgpr load_posterior",
    "analysis.metrics": "ood_metrics",
    "analysis.pac": "pac_bayes",
    "analysis.planes": "image_plane",
    "analysis.sampling": "rejection_sample langevin_sample",
    "analysis.mmd": "mmd_test",
    "analysis.reverse_test": "reverse_test",
    "analysis.replay": "replay",
    "detection.estimators.table_detector": "OODDetector",
    "detection.estimators.network_detector": "NetworkDetector",
    "detection.loading": "load_detector",
    "detection.scorers.scorer": "Scorer",
    "detection.representations.representation": "Representation",
    "detection.reading": "Reading",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = ["run", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "run":
        return import_module("pipeline.run")
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(f"pipeline.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
