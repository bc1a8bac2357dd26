"""Feeds the recorder from watches, because the recorder cannot run inside a real API server."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate

from apiserver.client.client import Client
from apiserver.client.clocks.clock import Clock
from apiserver.model.change import Change
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj, key_of
from apiserver.model.requests import Request
from apiserver.model.samples import Sample
from apiserver.model.transaction import Placement, Transaction, Verdict
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from emulator.addons.built_in import BUILT_IN
from emulator.measure.recorder import Recorder
from emulator.runtime.upstream.backend.job_sizes import sized_pod
from emulator.runtime.upstream.backend.replica_names import ReplicaNames
from emulator.spec.plan import Plan

HOLD_SECONDS = 0.1  # how long a change waits for earlier ones that other watches may still bring


class Observer:
    """Watches each kind, and merges the changes by resourceVersion. One etcd issues all versions, so they compare."""

    def __init__(self, plan: Plan, clock: Clock, names: ReplicaNames) -> None:
        self.cache = WatchCache(history=0)
        self.recorder = Recorder(plan, self.cache, BUILT_IN.meters)
        self._clock, self._names = clock, names
        self._changes: list[Change] = []
        self._samples: deque[tuple[float, Sample]] = deque()
        self._latest: dict[str, dict[str, Obj]] = {}  # the newest objects by resource and key, held changes included
        self._told_until = 0.0
        self.has_gaps = False

    async def start(self, client: Client, resources: Iterable[str]) -> None:
        await asyncio.gather(*(self._list_and_watch(client, resource) for resource in resources))
        self.flush(0.0)

    def record(self, sample: Sample) -> None:
        self._samples.append((self._clock.now(), sample))

    def flush(self, until: float) -> None:
        """Pass the recorder all changes and samples up to the time `until`."""
        held = sorted(self._changes, key=lambda change: change.version)
        # A change happened no later than any that has a higher version.
        times = list(accumulate((change.time for change in reversed(held)), min))[::-1]
        due = sum(time <= until for time in times)
        self._changes = held[due:]
        for change, time in zip(held[:due], times, strict=False):
            change.time = self._told_until = max(time, self._told_until)
            self._tell(change)
        while self._samples and self._samples[0][0] <= until:
            self.recorder.record(self._samples.popleft()[1])

    def _tell(self, change: Change) -> None:
        commits = []
        change.previous = self.cache.objects(change.resource).get(change.key)
        if change.resource == PODS and change.previous and _node_of(change.object) != _node_of(change.previous):
            metadata = change.object["metadata"]
            placement = Placement(metadata["namespace"], metadata["name"], metadata["uid"], _node_of(change.object))
            transaction = Transaction(self._names.replica_of(change.object), [[placement]])
            commits.append(Commit(change.time, transaction, [Verdict.BOUND]))
        change.object = self._names.as_in_scenario(change.resource, change.object)
        if change.resource == PODS:
            change.object = sized_pod(change.object, change.previous, self.cache)
        self.cache.publish([change])
        self.recorder.observe(commits, [change])

    async def _list_and_watch(self, client: Client, resource: str) -> None:
        """List the resource, turn any difference from the known objects into changes, and watch from there."""
        listing = await client.call(Request("list", resource))
        version, now = int(listing["metadata"]["resourceVersion"]), self._clock.now()
        is_first, known = resource not in self._latest, self._latest.setdefault(resource, {})
        listed = {key_of(obj): obj for obj in listing["items"]}
        gone = {key for key, old in known.items() if key not in listed or _uid(listed[key]) != _uid(old)}
        changes = [Change("DELETED", resource, key, known[key], version, now) for key in gone]
        changes += [
            Change("MODIFIED" if key in known and key not in gone else "ADDED", resource, key, obj, version, now)
            for key, obj in listed.items()
            if known.get(key) != obj
        ]
        self.has_gaps |= bool(changes) and resource == PODS and not is_first
        self._hold(changes)
        relist = partial(self._list_and_watch, client, resource)
        client.watch(resource, version, {}, _Watcher(self._hold, lambda: self._clock.spawn(relist())))

    def _hold(self, changes: list[Change]) -> None:
        for change in changes:
            known = self._latest[change.resource]
            if change.type == "DELETED":
                del known[change.key]
            else:
                known[change.key] = change.object
        self._changes += changes


class _Watcher:
    def __init__(self, on_changes: Callable[[list[Change]], None], on_expired: Callable[[], object]) -> None:
        self._on_changes, self._on_expired = on_changes, on_expired

    def on_changes(self, changes: list[Change]) -> None:
        self._on_changes(changes)

    def on_expired(self) -> None:
        self._on_expired()


def _node_of(pod: Obj) -> str:
    return str(pod["spec"].get("nodeName", ""))


def _uid(obj: Obj) -> str:
    return str(obj["metadata"]["uid"])
