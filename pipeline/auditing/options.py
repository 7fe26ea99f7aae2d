"""What an audit is asked to do, and what it gets of the run that it is part of."""

from dataclasses import dataclass
from typing import Protocol

from pipeline.core.cache import Cache
from pipeline.support.errors import require_choice, require_count


@dataclass(frozen=True)
class AuditOptions:
    """`choose` names the method to save, in place of the audit's choice.

    Up to `class_folds` classes are held out in turn. With `serve_examples`, served reasons quote training data.
    """

    false_alarm_rate: float
    choose: str | None
    class_folds: int
    resamples: int
    langevin_steps: int
    serve_examples: bool

    def __post_init__(self) -> None:
        require_count("class_folds", self.class_folds, 0)
        require_count("resamples", self.resamples)
        require_choice("stage.serve_examples", self.serve_examples, [True, False])


class Host(Protocol):
    """The run. It gives the seeds and the cache, and takes notes for the report."""

    @property
    def cache(self) -> Cache: ...

    @property
    def device(self) -> str: ...

    def note(self, text: str) -> None: ...

    def without_effect(self, key: str, reason: str) -> None:
        """Say so, if the user has set this key."""
