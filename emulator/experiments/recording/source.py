"""The cluster that is read. Every object leaves here scrubbed, and anonymized if that was asked for."""

import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from msgspec import json

from apiserver.model.kinds import NODES, PODS, Kind, Kinds
from apiserver.model.objects import Obj, key_of
from apiserver.model.run_errors import RunError
from emulator.experiments.recording.anonymizing import Anonymizer
from emulator.experiments.recording.discovery import METRICS, Discovery, scheduling_kinds
from emulator.experiments.recording.inventory import Entry, Inventory
from emulator.experiments.recording.managers import Authorship, authorship_of, last_manager
from emulator.experiments.recording.owners import definition_of, outline
from emulator.experiments.recording.scrubbing import Scrubber
from emulator.runtime.upstream.api.access import ClusterAccess
from emulator.runtime.upstream.api.reader import ClusterReader, ReadError

ESSENTIAL = (NODES, PODS)
FORBIDDEN = "forbidden"


class SourceCluster:
    """A cluster, and what has been read of it."""

    def __init__(self, access: ClusterAccess, installed: Kinds, anonymize: bool) -> None:
        self.reader, self.inventory = ClusterReader(access), Inventory()
        self.listed: dict[Kind, str] = {}  # the resourceVersion of each kind's first listing
        self.unread: dict[str, str] = {}  # the reason, by resource
        self._installed, self._scrubber = installed, Scrubber(installed)
        self._anonymizer = Anonymizer(installed) if anonymize else None
        self._owner_kinds: set[tuple[str, str]] = set()  # the group and kind of every owner that has been named

    @property
    def is_anonymized(self) -> bool:
        return self._anonymizer is not None

    async def list_all(self) -> None:
        """Fill the inventory. Raises RunError if the cluster fails, or if its nodes or pods cannot be read."""
        discovery = Discovery(self.reader)
        try:
            await discovery.start()
        except ReadError as error:
            raise RunError(f"cannot read {self.reader.url}: {error}") from None
        for kind in scheduling_kinds(self._installed):
            with self._noting_refusal(kind.resource, may_fail=kind == METRICS or bool(kind.definition)):
                if served := await discovery.served(kind):
                    self.listed[served] = await self.list_into(served.resource, served)
        if absent := [each for each in ESSENTIAL if all(kind.resource != each for kind in self.listed)]:
            unread = "; ".join(f"{why}: {resources}" for why, resources in self.unread_by_reason().items())
            raise RunError(f"cannot do without the {' and '.join(absent)} of {self.reader.url}. {unread}".strip())
        await self._list_owners(discovery)

    async def list_into(self, name: str, kind: Kind) -> str:
        """List a kind into the inventory's list `name`, and return the version to watch from. Raises ReadError."""
        version = ""
        async for page in self.reader.pages(kind):
            if page.is_first:
                self.inventory.clear(name)
            self.inventory.put(name, [self.entry(kind, each) for each in page.objects])
            version = page.version
        return version

    def entry(self, kind: Kind, raw: Obj, before: Entry | None = None) -> Entry:
        metadata = raw["metadata"]
        for owner in metadata.get("ownerReferences") or ():
            self._owner_kinds.add((owner["apiVersion"].rpartition("/")[0], owner["kind"]))
        obj = {"apiVersion": kind.api_version, "kind": kind.name} | raw  # a list's items come without these fields
        obj = self._scrubber.scrubbed(outline(obj) if self._is_foreign(kind) else obj)
        by = last_manager(raw, before.authorship if before else Authorship())
        if self._anonymizer:
            obj, by = self._anonymizer.anonymized(obj), self._anonymizer.manager(by)
        return Entry(identity(raw), metadata.get("resourceVersion", ""), json.encode(obj), authorship_of(raw), by)

    def objects(self) -> Iterator[bytes]:
        """Yield each object of the inventory as JSON. The objects of an unknown kind follow a definition of it."""
        for kind in self.listed:
            if self._is_foreign(kind):
                yield json.encode(definition_of(self._public(kind)))
            yield from (entry.body for entry in self.inventory.entries(kind.resource))

    def public_name(self, resource: str) -> str:
        """Return the name that a resource has in a file."""
        is_known = resource in self._installed or resource == METRICS.resource
        return resource if is_known or not self._anonymizer else self._anonymizer.name(resource)

    def unread_by_reason(self) -> dict[str, str]:
        reasons = dict.fromkeys(self.unread.values())
        return {why: ", ".join(each for each in self.unread if self.unread[each] == why) for why in reasons}

    async def _list_owners(self, discovery: Discovery) -> None:
        """List the custom kinds that own what has been listed, and then their owners."""
        done = {(kind.group, kind.name) for kind in self._installed.values()}
        while todo := sorted(each for each in self._owner_kinds - done if "." in each[0]):
            done.update(todo)
            for group, name in todo:
                kind = None
                with self._noting_refusal(f"{name.lower()}.{group}", may_fail=True):
                    kind = await discovery.custom_kind(group, name)
                if kind:
                    with self._noting_refusal(kind.resource, may_fail=True):
                        self.listed[kind] = await self.list_into(kind.resource, kind)

    @contextmanager
    def _noting_refusal(self, resource: str, may_fail: bool) -> Iterator[None]:
        """`may_fail` is for kinds that depend on a webhook or another server, which may be down in a sound cluster."""
        try:
            yield
        except ReadError as error:
            if error.code not in (403, 404) and not (may_fail and error.code >= 500):
                raise RunError(f"cannot read the {resource} of {self.reader.url}: {error}") from None
            self.unread[resource] = FORBIDDEN if error.code == 403 else str(error)

    def _is_foreign(self, kind: Kind) -> bool:
        return kind.resource not in self._installed and kind != METRICS

    def _public(self, kind: Kind) -> Kind:
        if not self._anonymizer:
            return kind
        return kind._replace(resource=self.public_name(kind.resource), name=self._anonymizer.name(kind.name))


def identity(raw: Obj) -> str:
    return raw["metadata"].get("uid") or key_of(raw)


@asynccontextmanager
async def source_cluster(access: ClusterAccess, installed: Kinds, anonymize: bool) -> AsyncIterator[SourceCluster]:
    source = SourceCluster(access, installed, anonymize)
    try:
        yield source
    except sqlite3.OperationalError as error:
        raise RunError(f"cannot keep the objects in a temporary file: {error}. TMPDIR names its folder") from None
    finally:
        source.inventory.close()
        await source.reader.close()
