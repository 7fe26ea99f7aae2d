"""A function's value and its pullback, from a record of torch's operations.

On a small network, vmap, autograd and the module's own Python take longer than the arithmetic. A sampler calls it
thousands of times on tensors of one shape, so the operations are recorded once, and then replayed.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, fx

from pipeline.core.tensors import with_gradients
from pipeline.models.model import Pullback, by_autograd

Function = Callable[[Tensor, Tensor], Tensor]
_CALLS_BEFORE_RECORDING = 200
_ATEN = torch.ops.aten
_VIEWS = (_ATEN.detach.default, _ATEN.view.default, _ATEN._unsafe_view.default, _ATEN.expand.default)


def _part(whole: fx.GraphModule, given: Sequence[fx.Node], steps: Sequence[fx.Node], results: Sequence[Any]) -> Any:
    """The function that computes the `results` from the `given` nodes, by these steps."""
    graph = fx.Graph()
    copies = {node: graph.placeholder(node.name) for node in given}
    for node in steps:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in results])
    return fx.GraphModule(whole, graph).forward


def _changes_nothing(node: fx.Node) -> bool:
    """vmap leaves many views that have the shape of what they view."""
    return node.target in _VIEWS and node.meta["val"].shape == node.all_input_nodes[0].meta["val"].shape


class _Record:
    def __init__(self, function: Function, weights: Tensor, x: Tensor, pull: Tensor) -> None:
        from torch.fx.experimental.proxy_tensor import make_fx

        def value_and_gradient(weights: Tensor, x: Tensor, pull: Tensor) -> tuple[Tensor, Tensor]:
            value = function(weights, x)
            return value, torch.autograd.grad(value, weights, pull)[0]

        whole = make_fx(value_and_gradient)(weights.requires_grad_(), x, pull)
        for node in filter(_changes_nothing, whole.graph.nodes):
            node.replace_all_uses_with(node.args[0])
        whole.graph.eliminate_dead_code()
        weights_node, x_node, pull_node, *steps, output = whole.graph.nodes
        value, gradient = output.args[0]
        turn = min(map(steps.index, pull_node.users))
        forward, backward = steps[:turn], steps[turn:]
        kept = [node for node in (weights_node, x_node, *forward) if set(node.users) & set(backward)]
        self._forward = _part(whole, [weights_node, x_node], forward, [value, *kept])
        self._backward = _part(whole, [pull_node, *kept], backward, [gradient])

    def __call__(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        value, *kept = self._forward(weights.contiguous(), x.contiguous())
        return value, lambda pull: self._backward(pull.contiguous(), *kept)[0]


@with_gradients
def _checked_record(function: Function, weights: Tensor, x: Tensor) -> _Record | None:
    """None unless it can be recorded, and its replay agrees with autograd at other weights."""
    weights, x = (tensor.clone(memory_format=torch.contiguous_format) for tensor in (weights, x))
    others = weights.flip(-1).contiguous()
    value, pullback = by_autograd(function, others, x)
    pull = value.cos().contiguous()
    with suppress(Exception):
        record = _Record(function, weights, x, pull)
        replayed, replayed_pullback = record(others, x)
        torch.testing.assert_close([replayed, replayed_pullback(pull)], [value, pullback(pull)])
        return record
    return None


class Replayed:
    """For a function(weights, x) whose operations depend on the shapes of its arguments, and not on their values."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._calls: Counter[Any] = Counter()
        self._records: dict[Any, _Record | None] = {}

    def __reduce__(self) -> Any:
        """Another process makes its own records."""
        return Replayed, (self._function,)

    def __call__(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Pullback]:
        kind = (weights.shape, x.shape, x.dtype)
        record = self._records.get(kind)
        if record:
            return record(weights, x)
        self._calls[kind] += 1
        if self._calls[kind] == _CALLS_BEFORE_RECORDING:
            self._records[kind] = _checked_record(self._function, weights, x)
        return by_autograd(self._function, weights, x)
