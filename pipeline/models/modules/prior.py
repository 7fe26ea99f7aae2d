"""Which distribution and which variance each of a module's parameters gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from torch import nn
from torch.distributions import Distribution

from pipeline.models.modules.laws import FAMILIES, require_distribution
from pipeline.support.errors import InputError, MismatchError, require_choice, require_positive
from pipeline.support.text import listed

Distributions = str | Distribution | Mapping[str, str | Distribution]
_NORMS = (nn.LayerNorm, nn.GroupNorm, nn.RMSNorm, nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
_NORMS += (nn.InstanceNorm1d, nn.InstanceNorm2d, nn.InstanceNorm3d)  # type: ignore[assignment]


class Assignment(NamedTuple):
    """The `variance` and the `centre` are for a family that is given by name."""

    distribution: str | Distribution
    variance: float
    centre: float = 0.0


def _fan_in(layer: nn.Module, parameter: nn.Parameter) -> int:
    """How many of its entries add to one output."""
    if parameter.ndim < 2 or isinstance(layer, nn.Embedding):
        return 1
    if getattr(layer, "transposed", False):
        return parameter.numel() // (parameter.shape[1] * int(layer.groups))  # type: ignore[arg-type]
    return parameter[0].numel()


def _matches(pattern: str, names: Sequence[str]) -> list[str]:
    """A layer's name stands for all its parameters."""
    matched = [name for name in names if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")]
    if not matched:
        raise InputError(f"the pattern {pattern!r} fits no trainable parameter; the module has {listed(names, 12)}")
    return matched


@dataclass(frozen=True)
class WeightPrior:
    """The settings are `BayesianNetwork`'s. Unless it is `by_fan_in`, a weight's variance is `weight_variance`."""

    distribution: Distributions
    weight_variance: float
    bias_variance: float
    hierarchical: bool
    by_fan_in: bool = True

    def __post_init__(self) -> None:
        require_positive("weight_variance", self.weight_variance)
        require_positive("bias_variance", self.bias_variance, or_zero=True)
        require_choice("hierarchical", self.hierarchical, [True, False])
        for distribution in self._by_pattern.values():
            require_distribution(distribution)

    @property
    def _by_pattern(self) -> Mapping[str, str | Distribution]:
        return self.distribution if isinstance(self.distribution, Mapping) else {"*": self.distribution}

    @property
    def is_plain_normal(self) -> bool:
        return self.distribution == "normal" and not self.hierarchical

    def require_plain_normal(self) -> None:
        if not self.is_plain_normal:
            raise MismatchError(
                "this method trains with weight decay in place of the prior, and so cannot honour its distribution or "
                "a hierarchical scale; use inference=hmc"
            )

    @property
    def words(self) -> list[str]:
        """For a label: what is not the default."""
        words = [f"σw² = {self.weight_variance:g}"] if self.weight_variance != 1 else []
        if isinstance(self.distribution, Mapping):
            words.append("weights by layer")
        elif isinstance(self.distribution, Distribution):
            words.append(f"{type(self.distribution).__name__} weights")
        elif self.distribution != "normal":
            words.append(f"{FAMILIES[self.distribution]} weights")
        return [*words, "hierarchical"] if self.hierarchical else words

    def distributions(self, names: Sequence[str]) -> dict[str, str | Distribution]:
        """For each name, that of the pattern which fits it and the fewest others. Without one, the normal."""
        matched = [(_matches(str(pattern), names), given) for pattern, given in self._by_pattern.items()]
        chosen: dict[str, str | Distribution] = dict.fromkeys(names, "normal")
        for matched_names, distribution in sorted(matched, key=lambda pair: -len(pair[0])):
            chosen |= dict.fromkeys(matched_names, distribution)
        return chosen

    def assignments(self, module: nn.Module) -> dict[str, Assignment]:
        """For each parameter that requires a gradient."""
        trainable = {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}
        assignments = {}
        for name, distribution in self.distributions(list(trainable)).items():
            layer_name, _, last_name = name.rpartition(".")
            layer = module.get_submodule(layer_name)
            if "bias" in last_name:
                assignments[name] = Assignment(distribution, self.bias_variance)
            elif isinstance(layer, _NORMS):
                assignments[name] = Assignment(distribution, self.bias_variance, centre=1.0)
            else:
                fan_in = _fan_in(layer, trainable[name]) if self.by_fan_in else 1
                assignments[name] = Assignment(distribution, self.weight_variance / fan_in)
        return assignments
