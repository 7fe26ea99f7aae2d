"""One picture or text, and what all kinds of those offer."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from pipeline.inputs.folders import Note, class_of, files_in, found_in_path, printable
from pipeline.inputs.tables.readers.source import ReadOptions


@dataclass(frozen=True)
class ItemColumns:
    """Where a table has its `texts` and any classes, and the columns to `keep` beside their scores.

    `groups` and `time` each name a column. For a folder, each is a regular expression that finds them in a path.
    """

    texts: str | None = None
    target: str | None = None
    keep: Sequence[str] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    groups: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Item(ABC):
    """`place` is its path, or its row. `label` is its class, if it has one. `kept` holds other cells of its row.

    `group` and `time` are as its path or its row spells them, if they were asked for.
    """

    # What configs and messages call such inputs, how their files end, and the words for each of their `shifts`.
    kind: ClassVar[str]
    plural: ClassVar[str]
    suffixes: ClassVar[Collection[str]]
    shift_words: ClassVar[dict[str, str]]

    source: Any
    place: str | int
    label: str = ""
    kept: tuple[Any, ...] = ()
    _: KW_ONLY
    group: Any = None
    time: Any = None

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
    def at(cls, path: Path, columns: ItemColumns, note: Note) -> Iterator[Self]:
        """Those in a file or a folder, in a fixed order. What is passed over goes to `note`."""

    @classmethod
    def in_folder(cls, folder: Path, columns: ItemColumns, note: Note) -> Iterator[Self]:
        """One for each file."""
        for relative in files_in(folder, cls.suffixes, cls.plural, note):
            name = printable(relative)
            group = found_in_path("groups", columns.groups, name)
            time = found_in_path("time", columns.time, name)
            yield cls(folder / relative, name, class_of(relative), group=group, time=time)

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
    def bulk(self) -> int:
        """About as many rows as an encoder makes of it."""
        return 1

    @property
    def name(self) -> str:
        return f"row {self.place}" if isinstance(self.place, int) else self.place

    @property
    def shown(self) -> str:
        """How a reason names it."""
        return self.name
