"""How long pods take to be bound and to run, as one watch sees it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct, json

from loadtest.load.cluster import Cluster, RequestError
from loadtest.load.objects import SUBMITTED

_WATCH_SECONDS = 30
_RETRY_SECONDS = 0.2


class _Metadata(Struct, rename="camel"):
    uid: str = ""
    resource_version: str = ""
    annotations: dict[str, str] = {}


class _Spec(Struct, rename="camel"):
    node_name: str = ""


class _Status(Struct):
    phase: str = ""


class _Pod(Struct):
    metadata: _Metadata
    spec: _Spec | None = None
    status: _Status | str = ""  # an ERROR event holds a Status, whose `status` is a word


class _Event(Struct):
    type: str
    object: _Pod


@dataclass(slots=True)
class _Waiting:
    since: float
    bound: bool = False


class PodTimes:
    """Reports each pod's times to `report(name, seconds)`, and counts the pods that never run and so have none."""

    def __init__(self, cluster: Cluster, pods: str, report: Callable[[str, float], None]) -> None:
        self.created = self.ran = self.gaps = 0
        self.waiting: dict[str, _Waiting] = {}  # by UID
        self._cluster, self._pods, self._report = cluster, pods, report
        self._version = cluster.version(pods)

    def follow(self) -> None:
        decode = json.Decoder(_Event).decode
        while True:
            try:
                self._version = self._version or self._cluster.version(self._pods)
                query = f"watch=true&timeoutSeconds={_WATCH_SECONDS}&resourceVersion={self._version}"
                with self._cluster.open("GET", f"{self._pods}?{query}") as events:
                    for line in events:
                        self._see(decode(line), time.time())
            except RequestError:
                time.sleep(_RETRY_SECONDS)

    def _see(self, event: _Event, now: float) -> None:
        pod, uid = event.object, event.object.metadata.uid
        if event.type == "ERROR":  # the server no longer has what was missed, and so those pods' times are unknown
            self.gaps, self._version = self.gaps + 1, ""
            self.waiting.clear()
            return
        self._version = pod.metadata.resource_version
        if event.type == "ADDED":
            self.created += 1
            self.waiting[uid] = _Waiting(now)
        if (waiting := self.waiting.get(uid)) is None:
            return
        if pod.spec and pod.spec.node_name and not waiting.bound:
            waiting.bound = True
            self._report("created-to-bound", now - waiting.since)
        phase = pod.status.phase if isinstance(pod.status, _Status) else ""
        if phase == "Running":
            self.ran += 1
            self._report("created-to-running", now - waiting.since)
            if submitted := pod.metadata.annotations.get(SUBMITTED):
                self._report("submitted-to-running", max(0.0, now - float(submitted)))
        if phase in ("Running", "Succeeded", "Failed") or event.type == "DELETED":
            del self.waiting[uid]
