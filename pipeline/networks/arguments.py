"""What a network's `forward` takes, and which parts of a user's batch those are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import Parameter, signature

import torch
from torch import Tensor, nn

from pipeline.support.errors import InputError
from pipeline.support.text import listed

TARGET_KEYS = ("labels", "label", "y", "targets", "target")
# Fewer equal tokens in a row may be chance.
_FEWEST_PADDED = 4
# So many inputs may go to a forward that takes *args.
_MOST_INPUTS = 8
# A lone argument of such a name takes a whole dict.
_NAMES_OF_A_DICT = ("batch", "features", "inputs_dict")


def unwrapped(network: nn.Module) -> nn.Module:
    """What DataParallel or torch.compile holds."""
    while isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel) or "_orig_mod" in network._modules:
        network = next(network.children())
    return network


def _looks_like_mask(tensor: Tensor, first: Tensor) -> bool:
    return (
        first.ndim <= 3
        and tensor.ndim == 2
        and tensor.shape == first.shape[:2]
        and bool(((tensor == 0) | (tensor == 1)).all())
    )


def _marks_padding(name: str, mask: Tensor) -> bool:
    """Hugging Face's masks mark the real tokens, and those of torch's own layers mark the padding."""
    has_full_row = mask.all(1).any()
    if "attention" in name or has_full_row:
        return False
    has_empty_row = not mask.any(1).all()
    return has_empty_row or not mask[:, 0].any()


@dataclass(frozen=True)
class Inputs:
    """A batch's tensors by name. `style` tells how they are passed: by position, by name, or as one dict.

    Where it has no mask, the tensor named `lengths` or else the `padding` token tells the real tokens.
    """

    tensors: dict[str, Tensor]
    style: str = "position"
    lengths: str | None = None
    padding: int | None = None

    @classmethod
    def of(cls, x: "Tensor | Inputs") -> "Inputs":
        return x if isinstance(x, Inputs) else cls({"x": x})

    @property
    def first(self) -> Tensor:
        return next(iter(self.tensors.values()))

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: slice) -> "Inputs":
        return self.mapped(lambda tensor: tensor[rows])

    def mapped(self, function: Callable[[Tensor], Tensor]) -> "Inputs":
        return replace(self, tensors={name: function(tensor) for name, tensor in self.tensors.items()})

    def with_first(self, tensor: Tensor) -> "Inputs":
        return replace(self, tensors=self.tensors | {next(iter(self.tensors)): tensor})

    def main(self) -> "Inputs | None":
        """Its only tensor with more than a number for each input, if the others may be an index or the like."""
        wide = {name: tensor for name, tensor in self.tensors.items() if tensor.ndim > 1}
        return Inputs(wide) if len(wide) == 1 else None

    def name_of_lengths(self) -> str | None:
        """Of the tensor that gives each sequence's length: its name says so, or all beyond it is padding."""
        if self.first.ndim not in (2, 3):
            return None
        steps = self.first.shape[1]
        for name, lengths in list(self.tensors.items())[1:]:
            if lengths.ndim != 1 or lengths.is_floating_point():
                continue
            beyond = self.first[torch.arange(steps, device=lengths.device) >= lengths[:, None]]
            is_plausible = "len" in name.lower() or len(beyond.unique()) <= 1
            if is_plausible and 0 < lengths.min() <= lengths.max() <= steps:
                return name
        return None

    def _unmarked_padding(self) -> list[Tensor]:
        """For either end of the sequences, how many steps of each repeat the token, or the zeros, that most end in."""
        has_vectors = self.first.is_floating_point()
        is_sequence = self.first.ndim == (3 if has_vectors else 2)
        if not is_sequence or self.kept_tokens is not None:
            return []
        run_lengths = []
        for steps in (self.first, self.first.flip(1)):
            is_filler = (steps == 0).all(2) if has_vectors else steps == steps[:, 0].cpu().mode().values
            run_lengths.append(is_filler.long().cumprod(1).sum(1))
        return run_lengths

    def seems_padded(self) -> bool:
        """Whether many of its sequences of tokens end in padding that nothing marks."""
        if self.first.is_floating_point():
            return False
        many = max(_FEWEST_PADDED, len(self) / 2)
        return any(int((runs >= 2).sum()) >= many for runs in self._unmarked_padding())

    def seems_padded_beyond(self, length: int) -> bool:
        """Whether its sequences are longer than this, and all end in padding that nothing marks."""
        if self.first.ndim < 2 or self.first.shape[1] <= length:
            return False
        return any(int(runs.min()) >= 2 and int(runs.sum()) >= _FEWEST_PADDED for runs in self._unmarked_padding())

    def passed_to(self, network: nn.Module) -> object:
        if self.style == "position":
            return network(*self.tensors.values())
        return network(**self.tensors) if self.style == "name" else network(self.tensors)

    @cached_property
    def _mask_name(self) -> str | None:
        """The tensor that is named a mask and looks like one. Beside token indices, looking like one is enough."""
        candidates = [name for name in list(self.tensors)[1:] if _looks_like_mask(self.tensors[name], self.first)]
        for name in candidates:
            if "mask" in name:
                return name
        if candidates and not self.first.is_floating_point():
            return candidates[0]
        return None

    @cached_property
    def kept_tokens(self) -> Tensor | None:
        """True for each real token, and False for padding. None if nothing tells them apart."""
        if self._mask_name is not None and self._mask_name != "token_type_ids":
            mask = self.tensors[self._mask_name] != 0
            return ~mask if _marks_padding(self._mask_name, mask) else mask
        if self.lengths is not None and self.lengths in self.tensors:
            lengths = self.tensors[self.lengths]
            return torch.arange(self.first.shape[1], device=lengths.device) < lengths[:, None]
        if self.padding is not None:
            return self.first != self.padding
        return None

    def pooled(self, values: Tensor) -> Tensor:
        """The mean over the real tokens, if the values have a token on their second axis."""
        if values.ndim != 3 or values.shape[:2] != self.first.shape[:2]:
            return values
        if self.kept_tokens is None:
            return values.mean(1)
        kept = self.kept_tokens.to(values.device)[..., None]
        return values.masked_fill(~kept, 0).sum(1) / kept.sum(1).clamp_min(1)

    def over_space(self, activations: Tensor) -> Tensor:
        """Their mean over the axes that their shape suggests, in float64 on the CPU. Earlier files rely on it."""
        activations = activations if activations.dtype == torch.float64 else activations.float()
        if activations.ndim == 3:
            # Tokens and an image's patches come before their channels. A convolution along a signal has them after.
            is_signal = self.first.ndim == 3 and activations.shape[1] != self.first.shape[1]
            activations = activations.mean(2 if is_signal else 1)
        elif activations.ndim > 3:
            activations = activations.mean(tuple(range(2, activations.ndim)))
        return activations.reshape(len(activations), -1).cpu().to(torch.float64, copy=True)

    @property
    def numbers(self) -> Tensor | None:
        """The inputs that have a size to measure, which token indices and masks have not."""
        floats = [
            tensor for name, tensor in self.tensors.items() if tensor.is_floating_point() and name != self._mask_name
        ]
        if not floats:
            return None
        if self.kept_tokens is not None:
            floats = [self.pooled(tensor) for tensor in floats]
        if len(floats) == 1:
            return floats[0]
        return torch.cat([tensor.reshape(len(self), -1) for tensor in floats], 1)


@dataclass(frozen=True)
class Signature:
    """The `names` of the leading arguments that may be tensors, of which the first `required` must be given.

    `keywords` are all the arguments that have a name.
    """

    names: tuple[str, ...] = ("x",)
    required: int = 1
    keywords: tuple[str, ...] = ("x",)
    takes_any_keyword: bool = False

    @classmethod
    def of(cls, network: nn.Module) -> "Signature":
        try:
            parameters = signature(unwrapped(network).forward).parameters.values()
        except ValueError:
            return cls()
        kinds = {parameter.kind for parameter in parameters}
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        named = [parameter for parameter in parameters if parameter.kind not in variadic]
        positional = [parameter for parameter in named if parameter.kind != Parameter.KEYWORD_ONLY]
        names: list[str] = []
        for parameter in positional:
            # An option such as return_features=False takes no tensor.
            if parameter.default is not None and parameter.default is not Parameter.empty:
                break
            names.append(parameter.name)
        if Parameter.VAR_POSITIONAL in kinds:
            names += [f"input {place}" for place in range(len(names), _MOST_INPUTS)]
        return cls(
            names=tuple(names) if names else ("x",),
            required=max(1, sum(parameter.default is Parameter.empty for parameter in positional)),
            keywords=tuple(parameter.name for parameter in named),
            takes_any_keyword=Parameter.VAR_KEYWORD in kinds,
        )

    def count_among(self, parts: Sequence[Tensor]) -> int:
        """How many of a tuple's leading parts are inputs. The next is the target."""
        ends_in_mask = len(parts) > 1 and _looks_like_mask(parts[-1], parts[0])
        before_target = len(parts) if ends_in_mask else len(parts) - 1
        count = max(self.required, min(len(self.names), before_target))
        if len(parts) > count + 1 and _looks_like_mask(parts[count], parts[0]):
            raise InputError(f"the batches hold a mask, but the network's forward takes only {listed(self.names)}")
        return count

    def by_position(self, parts: Sequence[Tensor], count: int) -> Inputs:
        fewest = max(count, self.required)
        if not fewest <= len(parts) <= len(self.names):
            wanted = self.names[:fewest]
            raise InputError(f"the network takes the inputs {listed(wanted)}, and a batch holds {len(parts)}")
        return Inputs(dict(zip(self.names, parts, strict=False)))

    def by_name(self, tensors: Mapping[str, Tensor]) -> Inputs:
        """Other columns of a data set are passed over, but never a mask."""
        known = {name: tensors[name] for name in self.keywords if name in tensors}
        if not known and self.takes_any_keyword and not self.keywords:
            return Inputs(dict(tensors), "name")
        if not known and self.required == 1 and tensors:
            takes_dict = len(tensors) > 1 or self.names[0] in _NAMES_OF_A_DICT
            return Inputs(dict(tensors), "dict" if takes_dict else "position")
        if self.takes_any_keyword:
            known |= {name: tensor for name, tensor in tensors.items() if "mask" in name}
        loses_mask = any("mask" in name and name not in known for name in tensors)
        lacks_input = self.required > 1 and any(name not in known for name in self.keywords[: self.required])
        if loses_mask or lacks_input or not known:
            raise InputError(f"the batches hold {listed(list(tensors))}, but the network takes {listed(self.keywords)}")
        return Inputs(known, "name")
