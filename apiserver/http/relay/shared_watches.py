"""Serves any number of equal watches from one watch of the API server, whose bytes are passed on as they come.

A relay keeps no history. A new watcher joins the shared watch first, and then gets what it has missed from the server.
So the server alone decides on 410, and a relay has nothing to lose. When the shared watch ends, so do its watchers',
and each comes back with its own version.
"""

import asyncio
from collections.abc import Iterator

import aiohttp
from msgspec import json, msgpack

from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.relay.uplink import BROKEN, Uplink, no_answer
from apiserver.http.watches import WatchStream, msgpack_frame
from apiserver.model.errors import ApiError
from apiserver.model.wire import framing

_PASTS_AT_ONCE = 4  # when all watches begin together, each fetch would otherwise make a connection of its own

_decode_events = msgpack.Decoder(list[framing.WatchEvent]).decode


class _Watcher:
    """One client of a shared watch."""

    def __init__(self) -> None:
        self.stream = WatchStream(msgpack_frame)
        self._held: list[bytes] | None = []  # frames that came while the past was being fetched
        self._has_seen = 0  # the version up to which the past went, until a later frame has come

    def begin(self, past: bytes, version: int) -> None:
        held, self._held, self._has_seen = self._held or [], None, version
        self.stream.send([past])
        for frames in held:
            self.take(frames)

    def take(self, frames: bytes) -> None:
        if self._held is not None:
            self._held.append(frames)
        elif not self._has_seen:
            self.stream.send([frames])
        else:  # a frame holds the changes of one commit, so the past never ends inside a frame
            for start, end in _spans(frames):
                if _decode_events(frames[start + framing.LENGTH_BYTES : end])[-1].version > self._has_seen:
                    self._has_seen = 0
                    self.stream.send([frames[start:]])
                    return


class _SharedWatch:
    """One watch of the server, from the moment at which it is opened."""

    def __init__(self, session: aiohttp.ClientSession, url: str, selectors: dict[str, str]) -> None:
        self.watchers: set[_Watcher] = set()
        self.refusal: ApiError | None = no_answer()  # None while the watch is open
        self.answered = asyncio.Event()
        self.following = asyncio.create_task(self._follow(session, url, selectors))

    async def _follow(self, session: aiohttp.ClientSession, url: str, selectors: dict[str, str]) -> None:
        try:
            async with session.get(url, params={**selectors, framing.PART: framing.FUTURE}) as response:
                await _check(response)
                self.refusal = None
                self.answered.set()
                unread = bytearray()
                async for data in response.content.iter_any():
                    unread += data
                    if end := max((end for _, end in _spans(unread)), default=0):
                        frames = bytes(unread[:end])
                        del unread[:end]
                        for watcher in self.watchers:
                            watcher.take(frames)
        except ApiError as error:
            self.refusal = error
        except BROKEN:
            pass
        finally:
            self.refusal = self.refusal or no_answer()
            self.answered.set()
            for watcher in self.watchers:
                watcher.stream.disconnect()


class SharedWatches:
    """The route of the emulator's own watches on a relay. Watches are equal if their kinds and selectors are."""

    def __init__(self, uplink: Uplink) -> None:
        self._session, self._url = uplink.session, uplink.url
        self._fetching = asyncio.Semaphore(_PASTS_AT_ONCE)
        self._open: dict[tuple[str, frozenset[tuple[str, str]]], _SharedWatch] = {}

    async def respond(self, http: HttpRequest) -> HttpResponse:
        url, query = self._url + http.raw_path, dict(http.query)
        if (part := query.pop(framing.PART, "")) == framing.PAST:  # another relay asks
            past, version = await self._past(url, query)
            return HttpResponse(past, framing.MSGPACK, headers=[(framing.VERSION, str(version))])
        selectors = {name: value for name, value in query.items() if name != "resourceVersion"}
        key, watcher = (url, frozenset(selectors.items())), _Watcher()
        if (shared := self._open.get(key)) is None or shared.following.done():
            shared = self._open[key] = _SharedWatch(self._session, url, selectors)
        shared.watchers.add(watcher)
        try:
            await shared.answered.wait()
            if shared.refusal:
                raise shared.refusal
            watcher.begin(*((b"", 0) if part == framing.FUTURE else await self._past(url, query)))
            return await watcher.stream.respond(http, framing.MSGPACK)
        finally:
            shared.watchers.remove(watcher)
            if not shared.watchers:
                shared.following.cancel()
                if self._open.get(key) is shared:
                    del self._open[key]

    def disconnect_all(self) -> None:
        for shared in self._open.values():
            shared.following.cancel()

    async def _past(self, url: str, query: dict[str, str]) -> tuple[bytes, int]:
        """Return the frames of the changes after the query's version, and the version that they lead to."""
        try:
            async with self._fetching, self._session.get(url, params={**query, framing.PART: framing.PAST}) as response:
                await _check(response)
                return await response.read(), int(response.headers[framing.VERSION])
        except BROKEN:
            raise no_answer() from None


async def _check(response: aiohttp.ClientResponse) -> None:
    if response.status != 200:
        raise ApiError.from_status(json.decode(await response.read()))


def _spans(data: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """Yield where each whole frame starts and ends."""
    start = 0
    while (body := start + framing.LENGTH_BYTES) <= len(data):
        if (end := body + int.from_bytes(data[start:body])) > len(data):
            return
        yield start, end
        start = end
