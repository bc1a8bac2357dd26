"""Reads any Kubernetes API server: documents, lists in pages, and watches. It can send nothing but GET."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

from msgspec import DecodeError, Struct, json

from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.run_errors import RunError
from emulator.runtime.upstream.api.access import ClusterAccess
from emulator.runtime.upstream.api.session import BROKEN, UNTRUSTED, WATCH_SECONDS, Response, Session

PAGE_SIZE = 500  # as in kubectl

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.1, 10.0, 60.0
# How many seconds of pauses a request is worth.
_FIRST_CONTACT_PATIENCE, _SERVER_ERROR_PATIENCE, _CONNECTION_PATIENCE, _THROTTLING_PATIENCE = 1, 3, 60, 600
_MOST_RESTARTS = 2


class ReadError(RunError):
    """A read has failed. `code` is the HTTP status, or 0 if there was no usable answer."""

    def __init__(self, code: int, why: str, retry_after: float = 0, continuation: str = "") -> None:
        super().__init__(why)
        self.code, self.retry_after = code, retry_after
        self.continuation = continuation  # with which an expired list can go on, at a later resourceVersion


class Page(NamedTuple):
    """Some of a list's objects."""

    objects: list[Obj]
    is_first: bool  # the list begins here, or begins anew, so any earlier pages are void
    version: str  # the resourceVersion from which a watch misses no change to the list


class Event(Struct):
    """One line of a watch."""

    type: str
    object: Obj


class Backoff:
    """The pauses between the tries of one request."""

    def __init__(self) -> None:
        self.waited, self._next = 0.0, _FIRST_PAUSE

    async def wait(self, at_least: float = 0) -> None:
        await asyncio.sleep(pause := max(self._next, at_least))
        self.waited, self._next = self.waited + pause, min(2 * self._next, _LONGEST_PAUSE)


class ClusterReader:
    """A read-only client. Its methods raise ReadError."""

    def __init__(self, access: ClusterAccess) -> None:
        self.url, self._session = access.url, Session(access, keep_alive=False)
        self._has_answered = False

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str, query: Mapping[str, str] = {}) -> Obj:
        """Return the document at this path. Failures that may pass are retried, with backoff."""
        backoff = Backoff()
        while True:
            try:
                async with self._opened(path, query) as response:
                    document = json.decode(await response.read(), type=dict)
                self._has_answered = True
                return document
            except ReadError as error:
                if backoff.waited >= self._patience_with(error):
                    raise
                await backoff.wait(error.retry_after)

    async def pages(self, kind: Kind) -> AsyncIterator[Page]:
        """Yield all objects of a kind.

        If the list expires between two pages, it begins anew. If that keeps happening, the list is too long for the
        server's history, and goes on at a later version.
        """
        continuation, version, restarts = "", "", 0
        while True:
            query = {"limit": str(PAGE_SIZE)} | ({"continue": continuation} if continuation else {})
            try:
                document = await self.get(_path(kind), query)
            except ReadError as error:
                restarts += 1
                if error.code != 410 or not continuation or (restarts > _MOST_RESTARTS and not error.continuation):
                    raise
                continuation = error.continuation if restarts > _MOST_RESTARTS else ""
                continue
            metadata, objects = document.get("metadata") or {}, document.get("items") or []
            if "items" not in document or not all(map(_is_object, objects)):
                raise ReadError(502, "the answer is not a list of Kubernetes objects")
            version = version if continuation else metadata.get("resourceVersion", "")
            yield Page(objects, not continuation, version)
            if not (continuation := metadata.get("continue") or ""):
                return

    async def watch(self, kind: Kind, version: str, opened: Callable[[], None]) -> AsyncIterator[Event]:
        """Yield the events after `version`, bookmarks included, until the server ends the watch."""
        async with self._opened(_path(kind), _watch_query(version)) as response:
            opened()
            rest = b""
            while data := await response.content.readany():
                *lines, rest = (rest + data).split(b"\n")
                for event in (json.decode(line, type=Event) for line in lines if line):
                    if event.type == "ERROR":
                        raise _refusal(event.object.get("code") or 500, event.object)
                    yield event

    async def check_watch(self, kind: Kind, version: str) -> None:
        """Open a watch and close it again, to learn whether it is allowed."""
        async with self._opened(_path(kind), _watch_query(version)):
            pass

    @asynccontextmanager
    async def _opened(self, path: str, query: Mapping[str, str]) -> AsyncIterator[Response]:
        try:
            async with await self._session.open("GET", path, query) as response:
                if response.status != 200:
                    raise _refusal(response.status, _status_in(await response.read()), _retry_after(response))
                yield response
        except UNTRUSTED as error:
            raise ReadError(495, f"its certificate is not trusted: {error.certificate_error}") from None
        except BROKEN as error:
            raise ReadError(0, str(error) or "no answer in time") from None
        except DecodeError:
            raise ReadError(0, "the answer is not from a Kubernetes API server") from None

    def _patience_with(self, error: ReadError) -> float:
        if error.code == 429:
            return _THROTTLING_PATIENCE
        if error.code == 0:
            return _CONNECTION_PATIENCE if self._has_answered else _FIRST_CONTACT_PATIENCE
        return _SERVER_ERROR_PATIENCE if error.code >= 500 else 0


def _path(kind: Kind) -> str:
    return f"{group_path(kind.api_version)}/{kind.plural}"


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _watch_query(version: str) -> dict[str, str]:
    return {
        "watch": "true",
        "resourceVersion": version,
        "allowWatchBookmarks": "true",
        "timeoutSeconds": str(WATCH_SECONDS),
    }


def _is_object(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("metadata"), dict) and "name" in item["metadata"]


def _status_in(data: bytes) -> Obj:
    try:
        return json.decode(data, type=dict)
    except DecodeError:
        return {"message": " ".join(data[:200].decode(errors="replace").split())}


def _retry_after(response: Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return min(float(seconds), _LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0


def _refusal(code: int, status: Obj, retry_after: float = 0) -> ReadError:
    why = "the credentials were refused" if code == 401 else status.get("message") or "no reason given"
    return ReadError(code, f"{why} (HTTP {code})", retry_after, (status.get("metadata") or {}).get("continue") or "")
