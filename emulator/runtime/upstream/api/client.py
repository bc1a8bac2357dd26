"""A Client that speaks Kubernetes' standard API, in JSON, and nothing else."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Hashable
from urllib.parse import quote

from msgspec import DecodeError, json

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.clocks.clock import Clock
from apiserver.model.change import Change
from apiserver.model.errors import ApiError, conflict, is_refused_by_policy
from apiserver.model.kinds import KINDS, Kind
from apiserver.model.objects import Obj, key_of
from apiserver.model.requests import FIELD_MANAGER, Reply, Request
from apiserver.model.samples import Sample
from apiserver.model.values.randomness import stable_hash
from emulator.runtime.upstream.api.access import ClusterAccess
from emulator.runtime.upstream.api.session import BROKEN, JSON, WATCH_SECONDS, Session

_METHODS = {
    "get": "GET",
    "list": "GET",
    "create": "POST",
    "update": "PUT",
    "patch": "PATCH",
    "delete": "DELETE",
    "deletecollection": "DELETE",
}
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
    "upsert": "application/apply-patch+yaml",
}
_UNAVAILABLE = (502, 503, 504)
CONNECTIONS = 32
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.1, 1.0
_FEW_TRIES = 5


class StandardClient(Client):
    """A client for any Kubernetes API server.

    The standard API has no batches, so only requests with the same `order_key` wait for each other.
    """

    def __init__(
        self, access: ClusterAccess, clock: Clock, on_sample: Callable[[Sample], None] = lambda _: None
    ) -> None:
        self.order_key: Callable[[Request], Hashable] = lambda _: None
        self._session, self._clock, self._on_sample = Session(access), clock, on_sample
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._queues: dict[Hashable, deque[tuple[Request, OnReply]]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._queues)

    def _enqueue(self, request: Request, then: OnReply) -> None:
        if self._clock.closed:
            return
        if (key := self.order_key(request)) not in self._queues:
            self._queues[key] = deque()
            self._clock.spawn(self._send_in_order(key))
        self._queues[key].append((request, then))

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._clock.spawn(self._watch(KINDS[resource], version, options, watcher))

    def record(self, sample: Sample) -> None:
        self._on_sample(sample)

    async def close(self) -> None:
        self._clock.close()
        await asyncio.sleep(0)  # lets the client's tasks end before their connections close
        await self._session.close()

    async def try_once(self, request: Request) -> Reply:
        """Send the request once, ahead of any queue. Raises ConnectionError."""
        kind = KINDS[request.resource]
        content_type = _PATCH_TYPES[request.patch_type] if request.verb == "patch" else JSON
        try:
            async with self._connections:
                response = await self._session.open(
                    _METHODS[request.verb], _path(kind, request), _options(request), _body(kind, request), content_type
                )
                async with response:
                    return _reply(kind, request, response.status, await response.read())
        except BROKEN as error:
            raise ConnectionError(str(error) or "no answer in time") from error

    async def try_a_few_times(self, request: Request) -> Reply:
        """Send the request ahead of any queue, and retry a few times. Raises ConnectionError."""
        return await self._until_answered(request, _FEW_TRIES)

    async def _send_in_order(self, key: Hashable) -> None:
        queue = self._queues[key]
        while queue:
            request, then = queue.popleft()
            then(await self._until_answered(request))
        del self._queues[key]

    async def _until_answered(self, request: Request, most_tries: float = math.inf) -> Reply:
        """Retry the request, with backoff, while it fails transiently. A 429 does not count towards `most_tries`."""
        pause, tries = _FIRST_RETRY_SECONDS, 0
        while True:
            try:
                reply = await self.try_once(request)
                tries += reply.code != 429
                if tries >= most_tries or not _is_transient(request, reply, tries):
                    return reply
                request.resent |= reply.code != 429
            except ConnectionError:
                if (tries := tries + 1) >= most_tries:
                    raise
                request.resent = True
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LAST_RETRY_SECONDS)

    async def _watch(self, kind: Kind, version: int, options: dict[str, str], watcher: Watcher) -> None:
        request = Request("list", kind.resource)
        query = {**options, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        stream = _WatchStream(kind.resource, version, watcher, self._clock)
        while not stream.expired:
            query["resourceVersion"] = str(stream.version)
            try:
                response = await self._session.open("GET", _path(kind, request), query)
                async with response:
                    # The watcher lists again, and so learns of any lasting error.
                    if response.status in (401, 403, 404, 410):
                        break
                    stream.restart()
                    while response.status == 200 and (data := await response.content.readany()):
                        stream.feed(data)
            except BROKEN:
                pass
            await asyncio.sleep(_FIRST_RETRY_SECONDS)
        await asyncio.sleep(_FIRST_RETRY_SECONDS)
        watcher.on_expired()


class _WatchStream:
    """Turns a watch's lines into changes, each with the time at which it arrived."""

    def __init__(self, resource: str, version: int, watcher: Watcher, clock: Clock) -> None:
        self.version, self.expired = version, False
        self._resource, self._watcher, self._clock, self._rest = resource, watcher, clock, b""

    def restart(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        changes, now = [], self._clock.now()
        for event in map(json.decode, filter(None, lines)):
            obj = event["object"]
            if event["type"] == "ERROR":
                self.expired |= obj.get("code") == 410
                continue
            self.version = int(obj["metadata"]["resourceVersion"])
            if event["type"] != "BOOKMARK":
                changes.append(Change(event["type"], self._resource, key_of(obj), _trimmed(obj), self.version, now))
        if changes:
            self._watcher.on_changes(changes)


def _path(kind: Kind, request: Request) -> str:
    version = request.version or kind.version
    parts = ["apis", kind.group, version] if kind.group else ["api", version]
    if kind.namespaced and (request.namespace or request.verb != "list"):
        parts += ["namespaces", request.namespace or "default"]
    parts += filter(None, (kind.plural, request.name, request.subresource))
    return "".join(f"/{quote(part, safe=':')}" for part in parts)


def _options(request: Request) -> dict[str, str]:
    """An upsert is sent as an apply. Each body has a manager of its own, so that none removes what another has set."""
    if request.patch_type != "upsert":
        return request.options
    return {FIELD_MANAGER: f"schedlab-{stable_hash(repr(request.body)):x}", "force": "true"}


def _body(kind: Kind, request: Request) -> bytes | None:
    body = request.body
    is_whole = request.verb in ("create", "update") or request.patch_type in ("apply", "upsert")
    if is_whole and request.subresource in ("", "status"):
        body = {"apiVersion": kind.api_version, "kind": kind.name, **body}
    return None if body is None else json.encode(body)


def _reply(kind: Kind, request: Request, code: int, data: bytes) -> Reply:
    if code < 300 and request.quiet:
        return Reply(code)
    try:
        body = json.decode(data, type=dict)
    except DecodeError:
        body = {}
    if code < 300 and "metadata" in body:
        if request.verb != "list":
            return Reply(code, _trimmed(body))
        typed = {"apiVersion": kind.api_version, "kind": kind.name}  # a list's items come without these fields
        return Reply(code, body | {"items": [typed | _trimmed(item) for item in body.get("items") or ()]})
    if body.get("kind") != "Status":  # the answer is from a proxy, or from some other kind of server
        text = data[:200].decode(errors="replace").strip()
        code = code if code >= 400 else 502
        return Reply(code, ApiError(code, "", f"the answer is not from a Kubernetes API server: {text!r}").status())
    causes = (body.get("details") or {}).get("causes") or ()
    if code == 422 and any(cause.get("field") == "metadata.uid" for cause in causes):
        # A patch that names its object's UID has met a later object of the same name.
        return Reply(409, conflict(kind.resource, request.name, "the object has been replaced").status())
    return Reply(code, {"code": code, "message": "", **body})


def _is_transient(request: Request, reply: Reply, tries: int) -> bool:
    if reply.code == 500:
        return tries < _FEW_TRIES and not is_refused_by_policy(reply.body)
    return reply.code in _UNAVAILABLE or (reply.code == 429 and request.subresource != "eviction")


def _trimmed(obj: Obj) -> Obj:
    obj["metadata"].pop("managedFields", None)
    return obj
