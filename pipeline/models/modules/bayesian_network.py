"""Any torch module as a prior over functions."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NoReturn

import torch
from torch import nn

from pipeline.core.naming import StablyNamed
from pipeline.models.form import Form
from pipeline.models.model import Architecture, Model, Network
from pipeline.models.modules.forward import Forward, blank_copy
from pipeline.models.modules.network import ModuleNetwork
from pipeline.models.modules.prior import Distributions, WeightPrior
from pipeline.support.errors import InputError, MismatchError, require_count


@dataclass(frozen=True)
class BayesianNetwork(Model):
    """Any torch module, with a prior over its parameters. The samplers and the approximations fit it.

    It keeps a copy, so your module stays as it is. Frozen parameters and buffers keep their values. An output must
    follow from the parameters and one input alone, which rules out dropout and batch statistics in training mode.

    Parameters
    ----------
    module : torch.nn.Module
        It maps a batch of inputs to one output each, or under `Softmax` to a logit for each class.
    distribution : {"normal", "laplace", "student_t"}, torch Distribution, or dict
        A name gives that family the variances below; Student's t has 5 degrees of freedom. A distribution is taken
        as it is, for biases too. A dict maps layers' names, or patterns of parameters' names such as "*.bias", to
        either. The narrowest pattern counts, and a parameter that none fits is normal.
    weight_variance : float
        σw². Weights have the variance σw²/fan-in.
    bias_variance : float
        σb², the variance of each bias, and of a normalising layer's gain around 1.
    hierarchical : bool
        Multiply each parameter tensor's scale by a factor of its own, whose logarithm is N(0, 1) and is inferred too.
    input_shape : tuple of int, optional
        The shape that the module wants of one input, if the data come flattened, as the built-in images do.
    name : str, optional
        For titles and tables. By default, that of the module's class.

    Examples
    --------
    >>> from torch import nn
    >>> module = nn.Sequential(nn.Linear(2, 20), nn.LayerNorm(20), nn.GELU(), nn.Linear(20, 1))
    >>> model = bo.BayesianNetwork(module, "laplace", name="GELU block")
    >>> model.label
    'GELU block, Laplace weights'
    """

    stable_name = "BayesianNetwork"
    has_weights = True

    module: nn.Module
    distribution: Distributions = "normal"
    weight_variance: float = 1.0
    bias_variance: float = 1.0
    _: KW_ONLY
    hierarchical: bool = False
    input_shape: Sequence[int] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.module, nn.Module):
            raise InputError(f"a BayesianNetwork wraps a torch module, not a {type(self.module).__name__}")
        trainable = [name for name, parameter in self.module.named_parameters() if parameter.requires_grad]
        if not trainable:
            raise InputError("the module has no parameter that requires a gradient, so there is nothing to infer")
        self.prior.distributions(trainable)
        for size in self.input_shape or ():
            require_count("each size in input_shape", size)
        object.__setattr__(self, "module", blank_copy(self.module))

    @property
    def prior(self) -> WeightPrior:
        return WeightPrior(self.distribution, self.weight_variance, self.bias_variance, self.hierarchical)

    @property
    def label(self) -> str:
        return ", ".join([self.name or type(self.module).__name__, *self.prior.words])

    def kernel(self) -> NoReturn:
        raise MismatchError(
            "a BayesianNetwork has no exact kernel, as a module's infinite-width limit is not known; sample it with "
            "inference=hmc, or use an MLP such as model=relu"
        )

    def network(self) -> NoReturn:
        raise MismatchError("this needs a network whose width can be set, and a module has none; use model=relu")

    def network_for(self, form: Form) -> Network:
        return ModuleNetwork(self.module, self.prior, form, self.label)

    def architecture(self) -> Architecture:
        self.prior.require_plain_normal()
        return _Trained(self)


@dataclass(frozen=True)
class _Trained(StablyNamed):
    """The module, started at a draw of its prior."""

    stable_name = "trained module"

    model: BayesianNetwork

    def build(self, shape: Sequence[int], outputs: int) -> nn.Module:
        form = Form(tuple(self.model.input_shape or shape), (outputs,) if outputs > 1 else ())
        network = self.model.network_for(form)
        start = network.parameters(torch.randn(1, network.weight_count(math.prod(shape))), form.dimension)
        module = Forward(self.model.module, form.input_shape).module.float()
        for name, values in start.items():
            module.get_parameter(name).data = values[0].float()
        return _InItsMode(nn.Unflatten(1, form.input_shape), module)


class _InItsMode(nn.Sequential):
    """Training must not turn on the dropout or the batch statistics that the user has turned off."""

    def train(self, mode: bool = True) -> "_InItsMode":
        return self
