"""What the parts of a detector share: settings that are given, and a state that is learned."""

import copy
from dataclasses import fields, is_dataclass
from typing import Any, Self

from pipeline.core.naming import StablyNamed
from pipeline.core.storage import Tensors


class Learner(StablyNamed):
    """A fresh part, a cached one and a saved one are all made from the same state, and so cannot differ."""

    state: Tensors

    def settings(self) -> dict[str, Any]:
        """The arguments that make it again: plain values, models, scorers, and lists or dicts of those."""
        if not is_dataclass(self):
            return {}
        return {setting.name: getattr(self, setting.name) for setting in fields(self) if setting.init}

    def with_state(self, state: Tensors) -> Self:
        """A fitted copy, from the `state` that `learn` has returned."""
        fitted = copy.copy(self)
        vars(fitted)["state"] = state
        fitted.prepare()
        return fitted

    def prepare(self) -> None:
        """Build what is needed from the state, such as an index."""

    def saved_state(self) -> Tensors | None:
        """None if it is not fitted."""
        return vars(self).get("state")

    @classmethod
    def with_own_model(cls, settings: dict[str, Any], own_model: Any) -> dict[str, Any]:
        """The saved `settings`, with what the user has given as `own_model` in place of a model that they name."""
        return settings

    @classmethod
    def restored(cls, settings: dict[str, Any], state: Tensors | None) -> Self:
        """From what `settings` and `saved_state` have returned."""
        return cls(**settings) if state is None else cls(**settings).with_state(state)
