"""The one place where the bytes of a user's file become text."""

import codecs
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

from charset_normalizer import from_bytes

from pipeline.inputs.compression import open_unpacked, require_bounded_stream
from pipeline.support.errors import InputError

LONGEST_LINE = 2**23
# Of a file that is read whole.
MOST_CHARACTERS = 2**28

_BLOCK_BYTES = 2**16
_SAMPLE_BYTES = 2**20
# The library's default of 0.2 refuses Western tables that are full of °, € and ½.
# Cyrillic and Greek, if taken for Windows-1252, lie above this.
_MOST_MESS = 0.7

# Python decodes in blocks, so its own error cannot name a line. A mark in the text can, and no sound text has this one.
_UNDECODED = "\udcff"
_MARK_UNDECODED = "pipeline.mark_undecoded"
codecs.register_error(_MARK_UNDECODED, lambda error: (_UNDECODED, error.end))  # type: ignore[attr-defined]


def _sample(path: Path) -> bytes:
    """The first blocks that have more than ASCII, which reads alike in all encodings."""
    sample = b""
    with open_unpacked(path) as stream:
        for block in iter(lambda: stream.read(_BLOCK_BYTES), b""):
            if not block.isascii():
                sample += block
            if len(sample) >= _SAMPLE_BYTES:
                # Cut between two characters.
                end = next((end for end in range(len(sample), 0, -4) if sample[end - 1] < 128), None)
                return sample[:end]
    return sample


def _encoding_of(path: Path) -> str | None:
    sample = _sample(path)
    # Nearly any bytes pass for Windows-1252. The library would take UTF-8 for it if one byte is stray, and even some
    # sound UTF-8, such as "the °C". So it is no candidate where most of what lies beyond ASCII is UTF-8.
    as_utf8 = sample.decode("utf_8", _MARK_UNDECODED)
    beyond_ascii = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    candidates = ["utf_8", "utf_16", "utf_32"]
    if 2 * as_utf8.count(_UNDECODED) > beyond_ascii:
        candidates.append("cp1252")
    match = from_bytes(sample, cp_isolation=candidates, threshold=_MOST_MESS, preemptive_behaviour=False).best()
    return match.encoding if match else None


class TextFile:
    """A file of text, compressed or not, that can be read any number of times. Its errors start with its path."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        require_bounded_stream(path)
        self.path = path
        # A file that fits no encoding is refused as it is read, at its first line that is no UTF-8.
        self.encoding = str(encoding or _encoding_of(path) or "utf_8")
        try:
            "a".encode(self.encoding)
        except LookupError as error:
            raise InputError(f"{path} cannot be read, as the option encoding names none: {encoding!r}") from error
        is_assumed = encoding is None and self.encoding == "cp1252"
        self.remarks = {"encoding": "not UTF-8, so read as Windows-1252"} if is_assumed else {}

    def _pieces(self, longest: int) -> Iterator[tuple[int, str]]:
        """Numbered lines with their ends. One that is longer than the `longest` is cut just beyond that."""
        with TextIOWrapper(open_unpacked(self.path), self.encoding, _MARK_UNDECODED, newline="") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(longest + 1), ""), 1):
                if "\0" in line:
                    raise InputError(
                        f"{self.path} has a NUL character in line {number}, and so is damaged or no text. "
                        "If it is UTF-16 without a byte-order mark, set the option encoding to utf-16-le"
                    )
                if _UNDECODED in line:
                    raise InputError(
                        f"{self.path} has a byte in line {number} that is no {self.encoding.upper().replace('_', '-')}"
                        f", at character {line.index(_UNDECODED) + 1}. Mend that line, or set the option encoding"
                    )
                yield number, line

    def lines(self) -> Iterator[str]:
        """With their line ends, one at a time."""
        for number, line in self._pieces(LONGEST_LINE):
            if len(line) > LONGEST_LINE:
                raise InputError(f"{self.path} is beyond the limit of {LONGEST_LINE:,} characters in line {number}")
            # Joined files have a byte-order mark at each joint, and DOS programs end a file with Ctrl-Z.
            yield line.lstrip("\ufeff\x1a")

    def start(self, length: int) -> str:
        """About so many of its first characters, however long its lines are."""
        text = ""
        for _, piece in self._pieces(length):
            text += piece
            if len(text) >= length:
                break
        return text.lstrip("\ufeff")

    def read(self) -> str:
        """All of it."""
        lines, length = [], 0
        for _, line in self._pieces(MOST_CHARACTERS):
            lines.append(line)
            length += len(line)
            if length > MOST_CHARACTERS:
                raise InputError(
                    f"{self.path} is read whole, and is beyond the limit of {MOST_CHARACTERS:,} characters"
                )
        return "".join(lines).lstrip("\ufeff").rstrip("\x1a")
