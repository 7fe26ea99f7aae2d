"""Bayesian uncertainty as an out-of-distribution score.

The names in `__all__` are the public API. Each loads on first use, so that the command line starts
without torch.
"""

import sys
from importlib import import_module
from typing import Any

from pipeline.support.moved import MovedModules

__version__ = "0.1.0"

_HOMES = {
    "InputError": "support.errors",
    "Dataset": "core.types",
    "rbf_kernel": "kernels.standard",
    "periodic_kernel": "kernels.standard",
    "linear_kernel": "kernels.standard",
    "DSCSKernel": "kernels.dscs",
    "MLP": "models.mlp",
    "RBFNetwork": "models.rbf_network",
    "Gaussian": "models.likelihoods",
    "Bernoulli": "models.likelihoods",
    "exact_gp": "inference.gp.exact",
    "local_gp": "inference.gp.local",
    "hmc": "inference.mcmc.hmc",
    "nuts": "inference.mcmc.nuts",
    "last_layer_laplace": "inference.trained.laplace",
    "rgpr": "inference.trained.rgpr",
    "load_posterior": "inference.trained.rgpr",
    "ConvergenceWarning": "support.errors",
    "ood_metrics": "analysis.metrics",
    "pac_bayes": "analysis.pac",
    "image_plane": "analysis.planes",
    "rejection_sample": "analysis.sampling",
    "langevin_sample": "analysis.sampling",
    "mmd_test": "analysis.mmd",
    "reverse_test": "analysis.reverse_test",
    "replay": "analysis.replay",
    "Model": "models.model",
    "InferenceMethod": "inference.method",
    "Posterior": "inference.posterior",
    "Diagnostics": "inference.posterior",
    "Predictive": "core.types",
    "Scorer": "detection.scorers.scorer",
    "OODDetector": "detection.estimator",
    "NetworkDetector": "detection.network_detector",
    "load_detector": "detection.estimator",
}
__all__ = list(_HOMES)

sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(f"pipeline.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
