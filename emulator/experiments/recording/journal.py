"""Writes the lines of a recording, and keeps the inventory in step with them."""

import time
from datetime import UTC, datetime

from msgspec import json

from apiserver.model.kinds import PODS, Kind
from apiserver.model.objects import Obj
from emulator.experiments.recording.inventory import Entry
from emulator.experiments.recording.out_file import OutFile
from emulator.experiments.recording.run_times import has_ended, has_started, run_of
from emulator.experiments.recording.source import SourceCluster, identity
from emulator.spec.recording import Added, Changed, Deleted, End, Gap, Header, Line, Listed, Modified, Synced


class Journal:
    """A recording that is being written. Its time starts when it is made."""

    def __init__(self, source: SourceCluster, out: OutFile) -> None:
        self.changes = self.gaps = 0
        self._source, self._inventory, self._out = source, source.inventory, out
        self._start, self._origin = datetime.now(UTC), time.monotonic()
        self._seen_starting: dict[str, float] = {}  # by the UID of each pod that runs

    def now(self) -> float:
        return round(time.monotonic() - self._origin, 6)

    def begin(self) -> None:
        """Write the header and the first listing."""
        source = self._source
        # A server's message may name a webhook or a host.
        unread = {
            source.public_name(resource): why.rpartition("(")[2].rstrip(")") if source.is_anonymized else why
            for resource, why in source.unread.items()
        }
        start = self._start.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        self._out.write(json.encode(Header(start=start, anonymized=source.is_anonymized, unread=unread)) + b"\n")
        for body in source.objects():
            self._out.write(json.encode(Listed(object=json.decode(body))) + b"\n")
        self._write(Synced())
        self._out.keep()

    def event(self, kind: Kind, type_: str, raw: Obj) -> None:
        """Write a watch event."""
        now, before = self.now(), self._inventory.get(kind.resource, identity(raw))
        entry = self._source.entry(kind, raw, before)
        if type_ == "DELETED":
            if before:
                self._change(kind, Deleted, entry, before, now)
        elif not before or before.version != entry.version:
            self._change(kind, Modified if before else Added, entry, before, now)

    def gap(self, kind: Kind) -> None:
        self.gaps += 1
        self._write(Gap(t=self.now(), resource=self._source.public_name(kind.resource)))

    def differences(self, kind: Kind, fresh: str) -> None:
        """Write how the inventory's list `fresh` differs. Deletions come first, as they may free a name."""
        now = self.now()
        for entry in self._inventory.missing_from(fresh, kind.resource):
            self._change(kind, Deleted, entry._replace(by=""), entry, now)
        for entry in self._inventory.entries(fresh):
            before = self._inventory.get(kind.resource, entry.key)
            if not before or before.version != entry.version:
                self._change(kind, Modified if before else Added, entry, before, now)

    def end(self) -> None:
        self._write(End(t=self.now()))
        self._out.finish()

    def _change(self, kind: Kind, line: type[Changed], entry: Entry, before: Entry | None, now: float) -> None:
        obj = entry.object
        self._write(line(t=now, by=entry.by, object=obj))
        self.changes += 1
        if kind.resource == PODS:
            self._time_pod(entry.key, obj, before.object if before else {}, now)
        if line is Deleted:
            self._inventory.remove(kind.resource, entry.key)
            self._seen_starting.pop(entry.key, None)
        else:
            self._inventory.put(kind.resource, [entry])

    def _time_pod(self, uid: str, pod: Obj, before: Obj, now: float) -> None:
        if not has_ended(pod):
            if has_started(pod) and not has_started(before):
                self._seen_starting[uid] = now
        elif not has_ended(before) and (ran := run_of(pod, now, self._seen_starting.pop(uid, None))):
            self._write(ran)

    def _write(self, line: Line | Changed) -> None:
        self._out.write(json.encode(line) + b"\n")
        self._out.flush()
