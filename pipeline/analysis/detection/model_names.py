"""Models as plain values, so that a saved detector names no code to run."""

from dataclasses import asdict
from typing import Any

from gpytorch.kernels import LinearKernel, PeriodicKernel, RBFKernel

from pipeline.errors import InputError, require_choice
from pipeline.kernels.dscs import DSCSKernel
from pipeline.kernels.standard import rbf_kernel
from pipeline.models.mlp import MLP
from pipeline.models.rbf_network import RBFNetwork

BASELINES = ["knn", "mahalanobis"]
_ACTIVATIONS = ["relu", "erf", "cosine", "tanh", "sigmoid"]
_NETWORKS = {"mlp": MLP, "rbf_network": RBFNetwork}
_KERNELS = {"rbf": RBFKernel, "periodic": PeriodicKernel, "linear": LinearKernel, "dscs": DSCSKernel}


def as_model(model: Any) -> Any:
    """A name stands for its default model. A baseline stays a name."""
    if not isinstance(model, str) or model in BASELINES:
        return model
    require_choice("model", model, ["rbf", *_ACTIVATIONS, *BASELINES])
    return rbf_kernel() if model == "rbf" else MLP(model)


def model_spec(model: Any) -> dict[str, Any]:
    """What builds this model again. A kernel's parameters are saved apart, as tensors."""
    if isinstance(model, str):
        return {"name": model}
    for name, kind in _NETWORKS.items():
        if type(model) is kind and isinstance(getattr(model, "activation", ""), str):
            return {"name": name, "arguments": asdict(model)}
    for name, kernel in _KERNELS.items():
        if type(model) is kernel and model.active_dims is None:
            return {"name": name, "arguments": {"ard_num_dims": model.ard_num_dims} if model.ard_num_dims else {}}
    return {"name": "own", "label": type(model).__name__}


def model_from_spec(spec: dict[str, Any], own: Any) -> Any:
    if spec["name"] == "own":
        if own is None:
            raise InputError(
                f"this detector uses a {spec['label']} of your own, and a saved file holds no code. "
                "Pass it as load_detector(path, model=…), or to the command as --model module.function."
            )
        return own
    kinds: dict[str, Any] = {**_NETWORKS, **_KERNELS}
    return spec["name"] if spec["name"] in BASELINES else kinds[spec["name"]](**spec["arguments"])
