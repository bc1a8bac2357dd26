"""The latest copy of each object, kept on disk so that memory does not grow with the cluster."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import json

from apiserver.model.objects import Obj
from emulator.experiments.recording.managers import Authorship


class Entry(NamedTuple):
    """One object, as it is written to a file."""

    key: str  # its UID, or else its namespace and name
    version: str
    body: bytes  # JSON
    authorship: Authorship = Authorship()
    by: str = ""

    @property
    def object(self) -> Obj:
        return json.decode(self.body, type=dict)


class Inventory:
    """Entries in named lists, in the order in which they were put. Its methods raise sqlite3.Error."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a temporary file without a name, which only this process can open
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute("CREATE TABLE entries (list, key, version, body, authorship, manager, UNIQUE (list, key))")
        self._db.execute("CREATE INDEX in_order ON entries (list)")

    def close(self) -> None:
        self._db.close()

    def put(self, name: str, entries: Iterable[Entry]) -> None:
        rows = ((name, each.key, each.version, each.body, json.encode(each.authorship), each.by) for each in entries)
        self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", rows)

    def get(self, name: str, key: str) -> Entry | None:
        return next(self._select("list = ? AND key = ?", name, key), None)

    def entries(self, name: str) -> Iterator[Entry]:
        return self._select("list = ?", name)

    def missing_from(self, other: str, name: str) -> Iterator[Entry]:
        """Yield the entries of the list `name` that the list `other` lacks."""
        return self._select("list = ? AND key NOT IN (SELECT key FROM entries WHERE list = ?)", name, other)

    def count(self, name: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM entries WHERE list = ?", (name,)).fetchone()[0])

    def remove(self, name: str, key: str) -> None:
        self._db.execute("DELETE FROM entries WHERE list = ? AND key = ?", (name, key))

    def clear(self, name: str) -> None:
        self._db.execute("DELETE FROM entries WHERE list = ?", (name,))

    def _select(self, condition: str, *values: str) -> Iterator[Entry]:
        query = f"SELECT key, version, body, authorship, manager FROM entries WHERE {condition} ORDER BY rowid"
        for key, version, body, authorship, by in self._db.execute(query, values):
            yield Entry(key, version, body, json.decode(authorship, type=Authorship), by)
