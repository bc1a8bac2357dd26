"""A Client that speaks msgpack over HTTP. The configured latencies are minimums, as real delays may be longer."""

import asyncio
import time
from collections import deque
from http import HTTPStatus
from itertools import count
from random import Random
from typing import Any

import aiohttp
from msgspec import DecodeError, Struct, json, msgpack

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.clocks.clock import Signal
from apiserver.client.clocks.real import RealClock
from apiserver.client.transports.backlog import BacklogGauge
from apiserver.client.transports.delays import Delays
from apiserver.client.transports.tcp import watchful_socket
from apiserver.model import fast_paths
from apiserver.model.change import Change
from apiserver.model.emulation.timings import Latency
from apiserver.model.errors import ApiError
from apiserver.model.kinds import CHECKPOINTS
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint
from apiserver.model.wire.sharing import decode_changes

_RETRY_SECONDS = 0.1
_SAMPLE_SECONDS = 0.2
_TURNS_FOR_GAUGES = 5  # readings of lag go less often than other samples, as even an idle replica has them
_MAX_BATCH = 500
_TRY_AGAIN = (429, 503)
_HEADERS = {"Content-Type": framing.MSGPACK, "Accept": framing.MSGPACK}
_BROKEN = (aiohttp.ClientError, asyncio.IncompleteReadError, OSError)

_encode = msgpack.Encoder().encode
_decode_replies = msgpack.Decoder(list[Reply]).decode
_decode_events = msgpack.Decoder(list[framing.WatchEvent]).decode


class _Outgoing(Struct, gc=False):
    sent: float  # the emulated time at which the request was submitted
    arrival: float  # the emulated time at which the request should take effect
    due: float  # `arrival` on the machine's clock, which runs during set-up too
    request: Request
    encoded: bytes
    then: OnReply


class HttpClient(Client):
    """Sends requests in batches, one batch at a time. That keeps their order, and lets batches grow under load."""

    def __init__(
        self, server: Endpoint | str, clock: RealClock, latency: Latency, random: Random | None = None
    ) -> None:
        """`random` draws the latencies that vary."""
        server = Endpoint(server) if isinstance(server, str) else server
        self.url, self.clock, self._watch_latency = server.url, clock, latency.watch
        self._random = random or Random(0)
        self._requests = Delays(latency.request, self._random)
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=None),
            connector=aiohttp.TCPConnector(limit=0, ssl=server.tls() or True, socket_factory=watchful_socket),
            read_bufsize=2**20,
        )
        self._server = self._next_hop = server  # batches, samples and watches go to the next hop, which may be a relay
        self._open_watches: set[aiohttp.ClientResponse] = set()
        self._outgoing: deque[_Outgoing] = deque()
        self._has_outgoing = Signal()
        self._unanswered = 0
        self.found_store_full = asyncio.Event()
        self._samples: list[Sample] = []
        self._late_requests = BacklogGauge("requests", clock)
        self._late_replies = BacklogGauge("replies", clock)
        self._late_changes = BacklogGauge("watches", clock)
        clock.spawn(self._send_batches())
        clock.spawn(self._send_samples())

    @property
    def busy(self) -> bool:
        return self._unanswered > 0

    def _enqueue(self, request: Request, then: OnReply) -> None:
        now = self.clock.now()
        arrival = self._requests.arrival(now)
        due = time.monotonic() + (arrival - now) / self.clock.speed
        self._outgoing.append(_Outgoing(now, arrival, due, request, _encode(request), then))
        self._unanswered += 1
        self._has_outgoing.wake()

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self.clock.spawn(self._watch(resource, version, options, watcher))

    def record(self, sample: Sample) -> None:
        self._samples.append(sample)

    def use_relay(self, relay: Endpoint) -> None:
        """Go through this relay for as long as it answers. Open watches move there."""
        if relay != self._next_hop:
            self._next_hop = relay
            for response in list(self._open_watches):
                response.close()

    async def ask(self, method: str, path: str, body: object = None) -> Any:
        """Send one request to one of the emulator's own routes, with no retry. Raises ApiError or ConnectionError."""
        data, headers = None if body is None else _encode(body), _HEADERS | self._server.headers
        try:
            async with self._session.request(method, self.url + path, data=data, headers=headers) as response:
                decode = msgpack.decode if response.content_type == framing.MSGPACK else json.decode
                answer = decode(await response.read())
        except aiohttp.ClientSSLError as error:
            raise ConnectionError(f"{self.url} does not show the certificate that the kubeconfig expects") from error
        except (*_BROKEN, DecodeError) as error:
            raise ConnectionError(f"no schedlab API server answers at {self.url}") from error
        return Reply(response.status, answer).result()

    async def follow_server_clock(self) -> None:
        """Wait for the run to begin, and count time from its epoch."""
        self.clock.start((await self.ask("GET", f"{framing.CLOCK}?wait=true"))["epoch"])

    async def close(self) -> None:
        try:
            await self.flush_samples()
        finally:
            await self._session.close()

    async def _open(self, method: str, path: str, **more: Any) -> aiohttp.ClientResponse:
        """Send a request to the next hop. If that is a relay which has died, later requests go to the server."""
        hop = self._next_hop
        try:
            return await self._session.request(method, hop.url + path, headers=_HEADERS | hop.headers, **more)
        except aiohttp.ClientConnectorError:
            if hop is self._next_hop:
                self._next_hop = self._server
            raise

    async def _send_batches(self) -> None:
        outgoing = self._outgoing
        while True:
            if not outgoing:
                await self._has_outgoing.wait()
            while (now := time.monotonic()) < outgoing[0].due:
                await asyncio.sleep(max(outgoing[0].due - now, 0.001))
            batch, size = [outgoing.popleft()], 0
            while outgoing and outgoing[0].due <= now and len(batch) < _MAX_BATCH:
                if (size := size + len(outgoing[0].encoded)) > framing.MAX_BODY_BYTES // 2:
                    break
                batch.append(outgoing.popleft())
            if outgoing and outgoing[0].request.resource == CHECKPOINTS:  # a checkpoint travels with its write
                batch.append(outgoing.popleft())
            replies, took_effect = await self._post(batch)
            self._unanswered -= len(batch)
            self._late_requests.arrived([(each.sent, each.arrival) for each in batch], took_effect)
            self._late_replies.arrived([(took_effect, took_effect)] * len(batch), self.clock.now())
            for each, reply in zip(batch, replies, strict=True):
                each.then(reply)

    async def _post(self, batch: list[_Outgoing]) -> tuple[list[Reply], float]:
        """Send a batch until the server takes it. Return the replies and the time at which it took effect."""
        path, body = framing.BATCH, framing.join([each.encoded for each in batch])
        while True:
            try:
                async with await self._open("POST", path, data=body) as response:
                    answer = await response.read()
                if response.status == 200:
                    return _decode_replies(answer), float(response.headers.get(framing.TOOK_EFFECT, self.clock.now()))
                if response.status == HTTPStatus.INSUFFICIENT_STORAGE:
                    self.found_store_full.set()
                elif response.status not in _TRY_AGAIN:
                    raise ApiError.from_status(json.decode(answer))
            except _BROKEN:
                pass
            path = f"{framing.BATCH}?resent=true"
            for each in batch:
                each.request.resent = True
            await asyncio.sleep(_RETRY_SECONDS)

    async def _watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        inbox: deque[list[Change] | None] = deque()  # keeps the order, as timers that are due together may swap
        shares_parts = fast_paths.are_on()
        connected = 0.0  # earlier changes have waited for the connection, as they would in virtual time

        delays = Delays(self._watch_latency, self._random)

        def deliver(latency: float = 0.0) -> None:
            if changes := inbox.popleft():
                trips = [(each.time, each.time + latency) for each in changes if each.time > connected]
                self._late_changes.arrived(trips, self.clock.now())
                watcher.on_changes(changes)
            else:
                watcher.on_expired()

        while True:
            query, hop, response = {**options, "resourceVersion": str(version)}, self._next_hop, None
            try:
                async with await self._open("GET", f"{framing.WATCH}/{resource}", params=query) as response:
                    if hop is not self._next_hop:
                        continue
                    self._open_watches.add(response)
                    if response.status in (404, 410):  # 404: its CustomResourceDefinition is gone
                        inbox.append(None)
                        self.clock.call_at(delays.arrival(self.clock.now()), deliver)
                        return
                    if response.status not in (200, *_TRY_AGAIN):
                        raise ApiError.from_status(json.decode(await response.read()))
                    connected = self.clock.now()
                    while response.status == 200:
                        size = int.from_bytes(await response.content.readexactly(framing.LENGTH_BYTES))
                        events = _decode_events(await response.content.readexactly(size))
                        changes = decode_changes(resource, events, shares_parts)
                        version = changes[-1].version
                        inbox.append(changes)
                        arrival = delays.arrival(changes[-1].time)
                        self.clock.call_at(max(arrival, self.clock.now()), deliver, arrival - changes[-1].time)
            except _BROKEN:
                pass
            finally:
                self._open_watches.discard(response)
            if hop is self._next_hop:
                await asyncio.sleep(_RETRY_SECONDS)

    async def flush_samples(self) -> None:
        self._read_gauges()
        await self._post_samples()

    async def _send_samples(self) -> None:
        for turn in count(1):
            await asyncio.sleep(_SAMPLE_SECONDS)
            if not turn % _TURNS_FOR_GAUGES:
                self._read_gauges()
            await self._post_samples(f"?{framing.MAY_WAIT}")

    def _read_gauges(self) -> None:
        if (lag := self.clock.take_lag()).timers:
            self._samples.append(lag)
        gauges = self._late_requests, self._late_replies, self._late_changes
        self._samples += filter(None, (gauge.take() for gauge in gauges))

    async def _post_samples(self, query: str = "") -> None:
        if not self._samples:
            return
        samples, self._samples = self._samples, []
        try:
            async with await self._open("POST", framing.SAMPLES + query, data=_encode(samples)) as response:
                if response.status not in _TRY_AGAIN:
                    return
        except _BROKEN:
            pass
        self._samples[:0] = samples
