"""A posterior of draws that another tool has made."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pyro
import torch
from torch import Tensor, nn

from pipeline.core.storage import Tensors
from pipeline.core.tensors import as_float64, random_rows
from pipeline.core.types import Predictive
from pipeline.inference.mcmc.convergence import ChainDiagnostics, Limits, default_probes, judge_chains, r_hat_and_ess
from pipeline.inference.mcmc.density import Density
from pipeline.inference.mcmc.sampled import diagnose, probe_points, warn_unless_converged
from pipeline.inference.posterior import BoundTerms, Posterior, State, Transform
from pipeline.models.likelihoods import Likelihood, Softmax, require_likelihood
from pipeline.models.model import Model
from pipeline.models.modules.bayesian_network import BayesianNetwork
from pipeline.models.modules.forward import Forward, PerDraw
from pipeline.support.errors import ConvergenceWarning, InputError, MismatchError, require_count
from pipeline.support.progress import progress
from pipeline.support.text import listed
from pipeline.support.warning import warn

_NOISE = "noise_variance"
_VALUES_AT_ONCE = 2**22
_MOST_JUDGED = 1000


def _as_inputs(x: Any) -> Tensor:
    x = as_float64("x", x)
    return x[:, None] if x.ndim == 1 else x


@dataclass(frozen=True)
class ImportedPosterior(Posterior):
    """`function` takes one draw of the `parameters`, which are of shape (chains, draws, …), and a batch of inputs."""

    stable_name = "imported"

    function: PerDraw
    parameters: Tensors
    likelihood: Likelihood
    diagnostics: Any = field()

    @property
    def _shape(self) -> torch.Size:
        return next(iter(self.parameters.values())).shape[:2]

    @property
    def chain_count(self) -> int:  # type: ignore[override]
        return self._shape[0]

    @property
    def draw_count(self) -> int:  # type: ignore[override]
        return self._shape.numel()

    @property
    def noise_variance(self) -> float | None:  # type: ignore[override]
        return float(self.parameters[_NOISE].mean()) if self.likelihood.learns_noise else self.likelihood.noise_variance

    def other_draws(self) -> Tensors:
        return {_NOISE: self.parameters[_NOISE]} if self.likelihood.learns_noise else {}

    def _under_draw(self, place: int, x: Tensor) -> Tensor:
        draw = {name: values[divmod(place, self._shape[1])] for name, values in self.parameters.items()}
        with torch.no_grad():
            f = as_float64("the output under a draw", self.function(draw, x))
        has_classes = isinstance(self.likelihood, Softmax)
        if f.numel() % len(x) or (f.numel() > len(x)) != has_classes:
            raise MismatchError(
                f"{len(x)} inputs give outputs of the shape {tuple(f.shape)}. Gaussian and Bernoulli take one output "
                "for an input, and Softmax one for each class"
            )
        f = f.reshape(len(x), -1)
        return f - f.mean(1, keepdim=True) if has_classes else f[:, 0]

    def function_draws(self, x: Any) -> Tensor:
        x = _as_inputs(x)
        return torch.stack([self._under_draw(place, x) for place in range(self.draw_count)]).unflatten(0, self._shape)

    def moments_of(self, transform: Transform, x: Any) -> Predictive:
        blocks = _as_inputs(x).split(max(1, _VALUES_AT_ONCE // self.draw_count))
        moments = [torch.var_mean(transform(self.function_draws(block)), (0, 1)) for block in progress(blocks, "draws")]
        variance, mean = map(torch.cat, zip(*moments, strict=True))
        return Predictive(mean, variance, variance.view(len(mean), -1).mean(1))

    def predict(self, x: Any) -> Predictive:
        return self.moments_of(lambda f: f, x)

    def sample(self, x: Any, draws: int, seed: int = 0) -> Tensor:
        """f under draws taken at random. None repeats until all are used."""
        require_count("draws", draws)
        order = random_rows(self.draw_count, self.draw_count, seed)[torch.arange(draws) % self.draw_count]
        return torch.stack([self._under_draw(int(place), _as_inputs(x)) for place in order])

    def pac_bayes_terms(self, temperatures: int, seed: int) -> BoundTerms:
        raise MismatchError(
            "the PAC-Bayes bound needs the prior and the data: give from_draws a BayesianNetwork that is not "
            "hierarchical, with x and y"
        )

    def state(self) -> State:
        raise InputError("these draws can be saved only if from_draws is given a BayesianNetwork, with x and y")

    @classmethod
    def restored(cls, tensors: Tensors, header: dict[str, Any], model: Model) -> Posterior:
        raise InputError("this posterior was never saved")


class _OfModule:
    """A module as a function of a draw. The shape of its inputs is known only once some are given."""

    def __init__(self, module: nn.Module, input_shape: Any) -> None:
        self._module = copy.deepcopy(module)
        self._names = {name for name, _ in module.named_parameters()}
        self._input_shape = input_shape
        self._forwards: dict[tuple[int, ...], Forward] = {}

    def __call__(self, draw: Tensors, x: Tensor) -> Tensor:
        parameters = {name: values for name, values in draw.items() if name in self._names}
        shape = tuple(self._input_shape or x.shape[1:])
        if math.prod(shape) != math.prod(x.shape[1:]):
            raise InputError(f"input_shape is {shape}, and an input has {tuple(x.shape[1:])}")
        if shape not in self._forwards:
            forward = Forward(self._module, shape)
            forward.require_function(parameters, forward.probes)
            self._forwards[shape] = forward
        return self._forwards[shape].outputs(parameters, x.flatten(1))


def _checked_draws(draws: Any, likelihood: Likelihood) -> Tensors:
    if not isinstance(draws, Mapping) or not draws:
        raise InputError("draws must map each parameter's name to an array of the shape (chains, draws, …)")
    tensors = {str(name): as_float64(f"draws[{name!r}]", values).detach().clone() for name, values in draws.items()}
    lengths = {tuple(values.shape[:2]) for values in tensors.values()}
    if len(lengths) > 1 or any(len(length) < 2 or length[1] < 4 for length in lengths):
        shapes = listed([f"{name} {tuple(values.shape)}" for name, values in tensors.items()], 4)
        raise InputError(
            f"each array must have the shape (chains, draws, …), with the same chains and at least 4 draws, and these "
            f"are {shapes}. Pyro and NumPyro give that with get_samples(group_by_chain=True)"
        )
    if likelihood.learns_noise and _NOISE not in tensors:
        raise InputError(f"a learned noise needs its draws, under the name {_NOISE}")
    return tensors


def _require_parameters(module: nn.Module, draws: Tensors) -> None:
    for name, parameter in module.named_parameters():
        if name not in draws and parameter.requires_grad:
            raise InputError(
                f"the module's parameter {name!r} is not among the draws, which have {listed(list(draws), 12)}. "
                "Rename its draws, or keep its value with requires_grad_(False)"
            )
        if name in draws and not nn.parameter.is_lazy(parameter) and draws[name].shape[2:] != parameter.shape:
            raise InputError(
                f"draws[{name!r}] has the shape {tuple(draws[name].shape)}, and must have (chains, draws) and then the "
                f"parameter's {tuple(parameter.shape)}"
            )


def _usual_probes(module: Any) -> Tensor | None:
    """For a module that starts with a linear layer, a box around standardised data."""
    layers = module.modules() if isinstance(module, nn.Module) else []
    first = next((layer for layer in layers if list(layer.parameters(recurse=False))), None)
    if not (isinstance(first, nn.Linear) and first.in_features):
        return None
    return default_probes(torch.tensor([[-2.0], [2.0]], dtype=torch.float64).expand(-1, first.in_features))


def _judged(posterior: ImportedPosterior, probes: Tensor | None) -> ChainDiagnostics:
    if probes is None:
        values = torch.cat([draws.reshape(*draws.shape[:2], -1) for draws in posterior.parameters.values()], -1)
        values = values[..., random_rows(values.shape[-1], _MOST_JUDGED, 0)]
    else:
        others = [draws.reshape(*draws.shape[:2], 1) for draws in posterior.other_draws().values()]
        values = torch.cat([posterior.function_draws(probes).flatten(2), *others], -1)
    return _without_samplers_measures(judge_chains(*r_hat_and_ess(values), math.nan, 0, Limits()), probes is not None)


def _without_samplers_measures(diagnostics: ChainDiagnostics, is_of_function: bool = True) -> ChainDiagnostics:
    """Draws do not tell of acceptance or of divergences."""
    measures = {
        name: value for name, value in diagnostics.measures.items() if name not in ("acceptance", "divergences")
    }
    warning = f"has not converged: R-hat {diagnostics.r_hat:.3f}, ESS {diagnostics.ess:.0f}"
    if not is_of_function:
        warning += ". That is of the weights, whose symmetries may never mix; give probes, to judge f"
    return replace(diagnostics, measures=measures, warning="" if diagnostics.converged else warning)


def _under_prior(model: BayesianNetwork, draws: Tensors, likelihood: Likelihood, x: Any, y: Any, probes: Any) -> Any:
    """As if one of our samplers had made them."""
    density: Any = Density.of(model, x, y, likelihood, integrate_output=False)
    shape = next(iter(draws.values())).shape[:2]
    whitened = density.model.whitened({name: values.flatten(0, 1) for name, values in draws.items()})
    if likelihood.learns_noise:
        whitened = torch.cat([density.noise.whitened(draws[_NOISE].reshape(-1, 1)), whitened], 1)
    posterior = diagnose(density, whitened.unflatten(0, shape), probe_points(density, probes), math.nan, 0, Limits())
    for name, values in posterior.parameters.items():
        if not torch.allclose(values, draws[name].view_as(values), 1e-4, 1e-6):
            raise InputError(f"some draws of {name} are impossible under this BayesianNetwork's prior")
    return warn_unless_converged(replace(posterior, diagnostics=_without_samplers_measures(posterior.diagnostics)))


def _as_function(module: Any, draws: Tensors, input_shape: Any) -> PerDraw:
    if isinstance(module, pyro.nn.PyroModule):
        program = copy.deepcopy(module).double()
        return torch.random.fork_rng([])(lambda draw, x: pyro.condition(program, draw)(x))
    if isinstance(module, nn.Module):
        _require_parameters(module, draws)
        return _OfModule(module, input_shape)
    if not callable(module):
        raise InputError(f"from_draws takes a torch module or a function (draw, x), not a {type(module).__name__}")
    return module


def from_draws(
    module: nn.Module | BayesianNetwork | Callable[[Tensors, Tensor], Any],
    draws: Mapping[str, Any],
    likelihood: Likelihood,
    *,
    x: Any = None,
    y: Any = None,
    probes: Any = None,
) -> Posterior:
    """Make a posterior of another tool's draws, for our diagnostics, maps and metrics.

    Parameters
    ----------
    module : torch.nn.Module, BayesianNetwork or callable
        What gives f. A `PyroModule` is conditioned on each draw. A function gets one draw as a dict of float64
        tensors, and a batch of inputs.
    draws : dict of arrays of shape (chains, draws, …)
        Under the parameters' names. A module must have all that it has not frozen. For `Gaussian("learned")`, add
        "noise_variance".
    likelihood : Gaussian, Bernoulli or Softmax
        That of the other tool's model.
    x, y : arrays, optional
        The training data. With both, and a `BayesianNetwork` that states the other tool's prior and is not
        hierarchical, the posterior also has a PAC-Bayes bound.
    probes : array of shape (points, …), optional
        Where R-hat and the effective sample size of f are measured. By default, around `x`; without that, within ±4
        if the module starts with a linear layer; and else they are those of the weights.

    Returns
    -------
    Posterior
        With `predict(x)`, `sample(x, draws)`, `moments_of(transform, x)`, `to_arviz(x)` and `diagnostics`.

    Examples
    --------
    >>> slopes = {"slope": 2 + 0.1 * torch.randn(4, 250)}
    >>> posterior = bo.from_draws(lambda draw, x: draw["slope"] * x, slopes, bo.Gaussian(0.1))
    >>> round(float(posterior.predict([10.0]).mean)), posterior.diagnostics.converged
    (20, True)
    """
    require_likelihood(likelihood)
    tensors = _checked_draws(draws, likelihood)
    input_shape = None
    if isinstance(module, BayesianNetwork):
        _require_parameters(module.module, tensors)
        if x is not None and y is not None and not module.hierarchical:
            return _under_prior(module, tensors, likelihood, x, y, probes)
        module, input_shape = module.module, module.input_shape
    posterior = ImportedPosterior(_as_function(module, tensors, input_shape), tensors, likelihood, None)
    if probes is None and x is not None:
        x = _as_inputs(x)
        probes = default_probes(x.flatten(1)).unflatten(1, x.shape[1:])
    diagnostics = _judged(posterior, _usual_probes(module) if probes is None else probes)
    if diagnostics.warning:
        warn(f"The sampler of these draws {diagnostics.warning}.", category=ConvergenceWarning)
    return replace(posterior, diagnostics=diagnostics)
