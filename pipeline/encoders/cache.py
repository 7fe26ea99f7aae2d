"""Encoded inputs on disk, each under a hash of its content and of all that has read it."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

log = logging.getLogger(__name__)

_SECONDS_TO_WAIT = 60


def _checksum(digest: str, numbers: bytes) -> bytes:
    """SQLite does not notice a changed byte."""
    return hashlib.sha256(f"{digest}".encode() + numbers).digest()


@dataclass(frozen=True)
class Encodings:
    """One SQLite file in the `folder` for each `reader`, which names an encoder, its revision and its layers."""

    folder: Path
    reader: str

    @contextmanager
    def _table(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{hashlib.sha256(self.reader.encode()).hexdigest()[:32]}.sqlite"
        try:
            with closing(sqlite3.connect(path, _SECONDS_TO_WAIT)) as connection, connection:
                connection.execute(
                    "CREATE TABLE IF NOT EXISTS inputs (digest TEXT PRIMARY KEY, numbers BLOB, checksum)"
                )
                yield connection
        # A message that quotes a damaged schema may be no text.
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise _UnusableError(f"the cache {path} cannot be used ({error}); delete it") from error

    def get(self, digests: Sequence[str]) -> dict[str, np.ndarray]:
        """Those that it has whole."""
        try:
            with self._table() as table:
                query = "SELECT digest, CAST(numbers AS BLOB), checksum FROM inputs WHERE digest = ?"
                found = [row for digest in digests for row in table.execute(query, [digest])]
        except _UnusableError as error:
            log.warning("Encoding anew, as %s.", error)
            return {}
        return {
            digest: np.frombuffer(numbers, np.float32)
            for digest, numbers, checksum in found
            if numbers and checksum == _checksum(digest, numbers)
        }

    def put(self, rows: dict[str, np.ndarray]) -> None:
        with suppress(_UnusableError), self._table() as table:
            packed = {digest: row.astype(np.float32).tobytes() for digest, row in rows.items()}
            entries = [(digest, numbers, _checksum(digest, numbers)) for digest, numbers in packed.items()]
            table.executemany("INSERT OR REPLACE INTO inputs VALUES (?, ?, ?)", entries)


class _UnusableError(Exception):
    """A damaged cache costs time, and never a run."""
