"""Kills the processes of a live cluster under load, as a client that trusts nothing but what it is told over HTTP."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from itertools import count
from threading import Event
from typing import Any, NamedTuple
from urllib.parse import urlsplit

VICTIMS = ("apiserver", "etcd", "scheduler/default-scheduler")

_PODS = "/api/v1/namespaces/default/pods"
_FAULTS = "/apis/schedlab/v1/faults"
_PATIENCE_SECONDS = 180
_BROKEN = (OSError, HTTPException, ValueError)


class Findings(NamedTuple):
    """What a soak found. Every list is empty if the cluster kept its promises."""

    acknowledged: int
    watched: int  # acknowledged writes that a watch had to show
    lost: list[str]
    bound_twice: list[str]
    watch_errors: list[str]
    never_ran: list[str]


@dataclass
class _Span:
    """What a watcher saw between one list and the next 410."""

    start: int
    versions: list[int] = field(default_factory=list)


class Soak:
    """A client that creates and watches pods while the cluster's processes are killed."""

    def __init__(self, url: str, pods_a_second: float) -> None:
        self._address, self._gap = urlsplit(url).netloc, 1 / pods_a_second
        self._acknowledged: dict[str, tuple[str, int]] = {}  # by name: the UID and resourceVersion that it was told
        self._spans: list[_Span] = []
        self._nodes: dict[str, set[str]] = {}  # by UID: all that it has been seen bound to
        self._stop_writing, self._stop_watching = Event(), Event()

    def run(self, victims: Sequence[str]) -> Findings:
        with ThreadPoolExecutor(2) as threads:
            try:
                watching, writing = threads.submit(self._watch), threads.submit(self._write)
                for number, victim in enumerate(victims):
                    self._let_writes_through()
                    self._kill(f"soak-{number}", victim)
                self._let_writes_through()
                self._stop_writing.set()
                writing.result()
                _wait(lambda: all(pod["status"]["phase"] == "Running" for pod in self._list()["items"]), 1.0)
            finally:
                self._stop_writing.set()
                self._stop_watching.set()
            watching.result()
        return self._findings({pod["metadata"]["name"]: pod for pod in self._list()["items"]})

    def _let_writes_through(self) -> None:
        enough = len(self._acknowledged) + 1 / self._gap
        if not _wait(lambda: len(self._acknowledged) >= enough):
            raise TimeoutError("the cluster takes no writes")

    def _kill(self, name: str, victim: str) -> None:
        self._retry("POST", _FAULTS, {"metadata": {"name": name}, "spec": {"kill": victim, "for": "0s"}})
        if not _wait(lambda: self._retry("GET", f"{_FAULTS}/{name}").get("status", {}).get("phase") == "Done"):
            raise TimeoutError(f"{victim} has not come back: {self._retry('GET', f'{_FAULTS}/{name}').get('status')}")

    def _write(self) -> None:
        """A write that is not acknowledged is not tried again: it may be there, or not."""
        spec = {"containers": [{"name": "main", "image": "task", "resources": {"requests": {"cpu": "10m"}}}]}
        for number in count():
            if self._stop_writing.wait(self._gap):
                return
            with suppress(*_BROKEN):
                code, pod = self._request("POST", _PODS, {"metadata": {"name": f"soak-{number}"}, "spec": spec})
                if code == 201:
                    self._acknowledged[f"soak-{number}"] = pod["metadata"]["uid"], _version(pod)

    def _watch(self) -> None:
        while not self._stop_watching.is_set():
            listing = self._list()
            self._spans.append(span := _Span(_version(listing)))
            for pod in listing["items"]:
                self._note_node(pod)
            for event in self._events(span):
                span.versions.append(_version(event["object"]))
                self._note_node(event["object"])

    def _events(self, span: _Span) -> Iterator[Any]:
        """Yield a watch's events until the server answers 410. A broken watch resumes where it stopped."""
        while not self._stop_watching.wait(0.05):
            since = span.versions[-1] if span.versions else span.start
            with suppress(*_BROKEN), closing(HTTPConnection(self._address, timeout=_PATIENCE_SECONDS)) as connection:
                connection.request("GET", f"{_PODS}?watch=true&timeoutSeconds=2&resourceVersion={since}")
                if (response := connection.getresponse()).status == 410:
                    return
                for event in map(json.loads, response) if response.status == 200 else ():
                    if event["type"] != "ERROR":
                        yield event
                    elif event["object"]["code"] == 410:
                        return

    def _note_node(self, pod: Any) -> None:
        seen = self._nodes.setdefault(pod["metadata"]["uid"], set())
        if (node := pod["spec"].get("nodeName", "")) or seen:  # to be unbound again counts too
            seen.add(node)

    def _findings(self, stored: dict[str, Any]) -> Findings:
        for pod in stored.values():
            self._note_node(pod)
        told = [version for _, version in self._acknowledged.values()]
        errors, watched = [] if told == sorted(set(told)) else ["resourceVersion went back"], 0
        for span in self._spans:
            seen = [span.start, *span.versions]
            due = {version for version in told if span.start < version <= seen[-1]}
            watched += len(due)
            errors += [f"the write at {version} was missed" for version in sorted(due - set(seen))]
            errors += [] if seen == sorted(set(seen)) else [f"the watch from {span.start} repeated itself"]
        uids = {name: pod["metadata"]["uid"] for name, pod in stored.items()}
        return Findings(
            acknowledged=len(told),
            watched=watched,
            lost=[name for name, (uid, _) in self._acknowledged.items() if uids.get(name) != uid],
            bound_twice=[uid for uid, nodes in self._nodes.items() if len(nodes) > 1],
            watch_errors=errors,
            never_ran=[name for name, pod in stored.items() if pod["status"]["phase"] != "Running"],
        )

    def _list(self) -> Any:
        return self._retry("GET", _PODS)

    def _retry(self, method: str, path: str, body: object = None) -> Any:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(*_BROKEN):
                code, answer = self._request(method, path, body)
                if code not in (429, 503):
                    return answer
            time.sleep(0.1)
        raise TimeoutError(f"no answer to {method} {path}")

    def _request(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        with closing(HTTPConnection(self._address, timeout=_PATIENCE_SECONDS)) as connection:
            data = None if body is None else json.dumps(body)
            connection.request(method, path, data, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, json.load(response)


def _version(obj: Any) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _wait(condition: Callable[[], bool], pause: float = 0.1) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (held := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return held
