"""One picture or text, and what all kinds of those offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from pipeline.datasets.rows.source import ReadOptions

Note = Callable[[str], None]


@dataclass(frozen=True)
class Columns:
    """Where a table has its `texts` and any classes, and the columns to `keep` beside their scores."""

    texts: str | None = None
    target: str | None = None
    keep: Sequence[str] = ()
    options: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True)
class Item(ABC):
    """`place` is its path, or its row. `label` is its class, if it has one. `kept` holds other cells of its row."""

    # What users call such inputs, and the words for each of their `shifts`.
    kind: ClassVar[str]
    shift_words: ClassVar[dict[str, str]]

    source: Any
    place: str | int
    label: str = ""
    kept: tuple[Any, ...] = ()

    @classmethod
    @abstractmethod
    def is_path(cls, given: Any) -> bool:
        """Whether a program means a file or a folder by this."""

    @classmethod
    @abstractmethod
    def is_one(cls, given: Any) -> bool:
        """Whether this is a single input, and no collection of them."""

    @classmethod
    @abstractmethod
    def at(cls, path: Path, columns: Columns, note: Note) -> Iterator[Self]:
        """Those in a file or a folder, in a fixed order. What is passed over goes to `note`."""

    @classmethod
    @abstractmethod
    def of(cls, given: Any, place: int) -> Self:
        """From one of the inputs that a program has handed over."""

    @classmethod
    def of_request(cls, given: Any, place: int, may_name_files: bool) -> Self:
        """From one of the inputs of a served model."""
        return cls.of(given, place)

    @abstractmethod
    def content(self) -> Any:
        """What an encoder takes. Raises an InputError that says what is wrong with this input."""

    @abstractmethod
    def digest(self) -> str:
        """A hash of its content, which its copies share."""

    @abstractmethod
    def shifts(self) -> dict[str, Self]:
        """This input, changed in the ways that such data really go wrong."""

    @property
    def name(self) -> str:
        return f"row {self.place}" if isinstance(self.place, int) else self.place

    @property
    def shown(self) -> str:
        """How a reason names it."""
        return self.name
