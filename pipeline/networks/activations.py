"""A user's network as its training data show it: its inputs, its blocks, its last features and its outputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.core.storage import Tensors, prefixed, section
from pipeline.core.tensors import cpu_float64
from pipeline.networks.arguments import Inputs, Signature, unwrapped
from pipeline.networks.batches import input_batches
from pipeline.networks.blocks import block_names
from pipeline.networks.heads import (
    EACH_PLACE,
    FEATURES,
    LINEAR,
    ONE_TOKEN,
    SQUASHED,
    chosen_tokens,
    find_head,
    main_output,
)
from pipeline.networks.hooks import OUTPUT, Tap, Visit, forward, require_loaded, submodule, unwrapped_name
from pipeline.networks.pooling import Pooling, find_poolings
from pipeline.networks.weights import are_alike, saved_weights, with_weights
from pipeline.support.errors import InputError

# So many inputs show a network's structure, and so many are saved to recognise it by.
_EXAMPLES = 7
_PROBES = 3
_CLASS_TOKEN_NAMES = {"cls_token", "class_embedding", "class_token"}
_SAVED = ("head", "inputs", "shape", "pools", "form", "lengths", "padding", "has_class_token", "padded_to")
_NO_BATCH_AXIS = "the inputs lack the batch axis; for a single input x, pass x[None]"
Batches = Iterator[tuple[Inputs, Tensor | None]]


def _padding_token(network: nn.Module, x: Inputs) -> int | None:
    """For token indices that come without a mask, the one that the network's embedding takes for padding."""
    if x.first.is_floating_point() or x.first.ndim != 2:
        return None
    return next((module.padding_idx for module in network.modules() if isinstance(module, nn.Embedding)), None)


def _has_class_token(network: nn.Module, x: Inputs) -> bool:
    """Whether it takes pictures, and puts a learnt token before their patches."""
    names = {name.rpartition(".")[2] for name, _ in network.named_parameters()}
    return x.first.ndim == 4 and not names.isdisjoint(_CLASS_TOKEN_NAMES)


def _as_taken(network: nn.Module, x: Inputs) -> Inputs:
    """A dict that names no argument goes in whole. If the network refuses it, its other columns are passed over."""
    main = x.main() if x.style == "dict" else None
    if main is not None:
        try:
            forward(network, x)
        except InputError:
            return main
    return x


@dataclass(frozen=True)
class TappedNetwork:
    """A network, with all that is needed to read its activations.

    Parameters
    ----------
    network : nn.Module
        The user's, which is never changed.
    head : str
        The name of its last layer.
    inputs : int, optional
        How many inputs a tuple held in training. None if they went by name.
    shape : sequence of int, optional
        That of one training input.
    pools : bool
        Whether activations with a token axis are read as their mean over the real tokens.
    form : str
        The form of its `Head`.
    lengths : str, optional
        Without a mask, the input of this name tells the real tokens.
    padding : int, optional
        Without either, this token marks the padding.
    has_class_token : bool
        Whether the first token stands for a whole picture.
    padded_to : int, optional
        The one length of all training inputs, where nothing marks their padding.
    poolings : dict
        The `Pooling` of each tap. Files of earlier releases have none.
    probe : Inputs, optional
        A few inputs, by whose outputs a loaded network is checked. Files of earlier releases have none.
    """

    network: nn.Module
    head: str
    inputs: int | None = None
    shape: Sequence[int] | None = None
    pools: bool = False
    form: str = LINEAR
    lengths: str | None = None
    padding: int | None = None
    has_class_token: bool = False
    padded_to: int | None = None
    poolings: dict[Tap, Pooling] = field(default_factory=dict, compare=False)
    probe: Inputs | None = field(default=None, compare=False)

    @classmethod
    def of(
        cls, network: nn.Module, example: Tensor | Inputs, *, is_linear: bool = True, has_head: bool | None = None
    ) -> "TappedNetwork":
        """If it `is_linear`, any other head is refused."""
        require_loaded(network)
        x = _as_taken(network, Inputs.of(example)[: _EXAMPLES + 1])
        x = replace(x, lengths=x.name_of_lengths(), padding=_padding_token(network, x))
        head = find_head(unwrapped(network), x, has_head)
        if is_linear:
            head.require_linear()
        takes_named_tokens = x.style != "position" and not x.first.is_floating_point()
        return cls(
            network,
            head.layer,
            inputs=len(x.tensors) if x.style == "position" else None,
            shape=tuple(x.first.shape[1:]),
            pools=x.kept_tokens is not None or takes_named_tokens,
            form=head.form,
            lengths=x.lengths,
            padding=x.padding,
            has_class_token=_has_class_token(network, x),
            poolings=find_poolings(unwrapped(network), x),
            probe=x[:_PROBES].mapped(lambda tensor: tensor.detach().cpu().clone()),
        )

    @classmethod
    def with_batches(cls, network: nn.Module, train: Any, **options: Any) -> tuple["TappedNetwork", Inputs, Batches]:
        """The network as its training data show it, some of their inputs, and all their batches."""
        if not isinstance(network, nn.Module):
            raise InputError(f"the network must be a torch.nn.Module, not {type(network).__name__}")
        stream = input_batches(train, Signature.of(network))
        first_x, first_y = next(stream)
        tapped = cls.of(network, first_x, **options)
        batches = ((tapped.with_padding_marked(x), y) for x, y in chain([(first_x, first_y)], stream))
        return tapped, tapped.with_padding_marked(first_x[:_EXAMPLES]), batches

    def with_padding_marked(self, x: Inputs) -> Inputs:
        """As this network takes them, with what tells their real tokens."""
        if x.style == "dict" and self.inputs == 1:
            x = x.main() or x
        is_marked = (x.lengths, x.padding) == (self.lengths, self.padding)
        return x if is_marked else replace(x, lengths=self.lengths, padding=self.padding)

    def _require_same_padding(self, x: Inputs) -> None:
        """Padding that nothing marks counts as tokens, so more or less of it would look like another kind of input."""
        if self.padded_to is not None:
            length = self.padded_to
            differs = x.first.shape[1:2] != (length,)
        elif self.shape:
            length = self.shape[0]
            differs = x.seems_padded_beyond(length)
        else:
            return
        if differs:
            raise InputError(
                f"these sequences seem padded to {x.first.shape[1]} tokens, and the training ones had {length}. "
                "Nothing marks the padding, so it would count as tokens. Pad them as in training, or mark it: by a "
                "mask, an argument of lengths, or the embedding's padding_idx"
            )

    def _require_batch_axis(self, x: Inputs) -> None:
        if self.shape is None or x.first.ndim != len(self.shape):
            return
        # The first axis of one input may vary, as a sequence's length does.
        if x.first.shape[1:] == tuple(self.shape)[1:]:
            raise InputError(_NO_BATCH_AXIS)

    def batches(self, data: Any) -> Batches:
        """New data, checked against the training data."""
        for given, y in input_batches(data, Signature.of(self.network), self.inputs):
            x = self.with_padding_marked(given)
            self._require_batch_axis(x)
            self._require_same_padding(x)
            yield x, y

    @property
    def dtype(self) -> torch.dtype:
        return next(self.network.parameters()).dtype

    def probed(self) -> list[Tensor]:
        """Its last features for the probe, and its outputs if it has any."""
        if self.probe is None:
            return []
        return [tensor for tensor in self.run(self.probe) if tensor.numel()]

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        tensors = saved_weights(self.network)
        header = {name: getattr(self, name) for name in _SAVED}
        header |= {"dtype": str(self.dtype).removeprefix("torch."), "poolings": list(self.poolings.items())}
        if self.probe is not None:
            header["probe"] = {"names": list(self.probe.tensors), "style": self.probe.style}
            tensors |= prefixed("probe", self.probe.tensors)
            tensors |= {f"probed/{place}": tensor for place, tensor in enumerate(self.probed())}
        return tensors, header

    @classmethod
    def restored(cls, network: nn.Module, tensors: Tensors, header: dict[str, Any]) -> "TappedNetwork":
        """The saved weights go into a copy of the network, which must then compute what the saved one did."""
        saved = {name: header[name] for name in _SAVED if name in header}
        saved["poolings"] = {Tap(*tap): Pooling(*pooling) for tap, pooling in header.get("poolings", ())}
        probe = header.get("probe")
        if probe:
            saved["probe"] = Inputs({name: tensors[f"probe/{name}"] for name in probe["names"]}, probe["style"])
        tapped = cls(with_weights(network, tensors, getattr(torch, header["dtype"])), **saved)
        expected = [tensor for _, tensor in sorted(section("probed", tensors).items())]
        if not are_alike(tapped.probed(), expected, tapped.dtype):
            raise InputError(
                "this network is not of the saved architecture: its weights have the saved shapes, but it computes "
                "something else with them. Does an activation function or a setting differ?"
            )
        return tapped

    @property
    def has_head(self) -> bool:
        """The head's name is empty if the network is that one layer."""
        return self.form != FEATURES

    @property
    def head_layer(self) -> Any:
        return submodule(self.network, self.head)

    @property
    def has_bias(self) -> bool:
        return self.head_layer.bias is not None

    @property
    def last(self) -> Tap:
        """Where its last features are."""
        return Tap(self.head, reads_input=True) if self.has_head else OUTPUT

    def over_space(self, tap: Tap, activations: Tensor, x: Inputs) -> Tensor:
        """Their mean over places or tokens, which leaves the channels, in float64 on the CPU."""
        if activations.ndim > 2 and tap in self.poolings:
            activations = self.poolings[tap].mean(activations, x)
        return x.over_space(activations)

    def _over_tokens(self, tap: Tap, activations: Tensor, x: Inputs) -> Tensor:
        if not (self.pools and activations.is_floating_point() and activations.ndim == 3):
            return activations
        # XLNet's layers have the tokens first. `_usable` passes them over.
        if len(activations) != len(x):
            return activations
        return self.poolings[tap].mean(activations, x) if tap in self.poolings else x.pooled(activations)

    def run(self, x: Tensor | Inputs, taps: Sequence[Tap] = (), visit: Visit | None = None) -> tuple[Tensor, Tensor]:
        """Its last features and its outputs, in float64 on the CPU. Without a row of outputs, those have no column."""
        x = self.with_padding_marked(Inputs.of(x))
        head_output = Tap(self.head, reads_input=False)
        head_taps = [self.last]
        if self.form in (SQUASHED, ONE_TOKEN):
            head_taps.append(head_output)
        seen: dict[Tap, Tensor] = {}

        def dispatch(tap: Tap, value: Tensor) -> None:
            if tap in head_taps:
                seen[tap] = value.clone()
            if visit and tap in taps:
                visit(tap, self._over_tokens(tap, value, x))

        all_taps = list(dict.fromkeys([*head_taps, *taps]))
        outputs = main_output(forward(self.network, x, all_taps, dispatch))
        features = seen[self.last] if self.has_head else outputs
        if len(features) != len(x) or features.ndim < 2 or (self.form == LINEAR and features.ndim > 2):
            raise InputError(_NO_BATCH_AXIS)
        if not outputs.isfinite().all():
            raise InputError(f"the network's output overflows {outputs.dtype} or is NaN; try network.double()")

        if self.form == ONE_TOKEN:
            features = features[chosen_tokens(seen[head_output], outputs)]
        elif self.form == FEATURES and self.has_class_token and features.ndim == 3:
            features = features[:, 0]
        if self.form == SQUASHED:
            outputs = seen[head_output]
        outputs = outputs.reshape(len(x), -1)
        if self.form in (EACH_PLACE, FEATURES):
            outputs = outputs[:, :0]
        return self.over_space(self.last, features, x), cpu_float64(outputs)

    def _usable(self, taps: Sequence[Tap], x: Inputs) -> list[Tap]:
        """Those that are reached exactly once, with one row for each input, in the order of the forward pass."""
        calls: Counter[Tap] = Counter()
        with_rows = []

        def record(tap: Tap, value: Tensor) -> None:
            calls[tap] += 1
            if value.is_floating_point() and value.shape[:1] == (len(x),):
                with_rows.append(tap)

        self.run(x, taps, record)
        return [tap for tap in with_rows if calls[tap] == 1]

    def hidden_taps(self, layers: str | Sequence[str], example: Tensor | Inputs) -> list[Tap]:
        """Where to read the named `layers`, or for "auto" the network's blocks."""
        x = Inputs.of(example)[:_EXAMPLES]
        if layers == "auto":
            return self._automatic_taps(x)
        names = [layers] if isinstance(layers, str) else layers
        return self._named_taps([name for name in names if name != "input"], x)

    def _named_taps(self, names: Sequence[str], x: Inputs) -> list[Tap]:
        known = [name for name, _ in unwrapped(self.network).named_modules() if name]
        for name in names:
            if unwrapped_name(self.network, name) not in known:
                raise InputError(f"the network has no layer {name!r}; its layers are {', '.join(known[:40])}")
        taps = list(dict.fromkeys(Tap(unwrapped_name(self.network, name), reads_input=False) for name in names))
        usable = self._usable(taps, x)
        for tap in taps:
            if tap not in usable:
                raise InputError(f"layer {tap} does not run exactly once with one row for each input; name another")
        return taps

    def _automatic_taps(self, x: Inputs) -> list[Tap]:
        """What each block after the first receives: the activations of the block before, however they are applied."""
        taps = [Tap(name, reads_input=True) for name in block_names(unwrapped(self.network))]
        if self.last not in taps:
            taps.append(self.last)
        usable = self._usable(taps, x)
        # The first block receives the input, which has a term of its own. Token indices were never usable.
        return usable[1:] if x.first.is_floating_point() else usable
