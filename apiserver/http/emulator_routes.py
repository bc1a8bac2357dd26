"""Routes for the emulator's own components: batches, msgpack watches, samples and the clock."""

import time

from aiohttp import web

from apiserver.client.real_clock import RealClock
from apiserver.http.responses import json_response, negotiated_response, read_body, too_deep
from apiserver.http.watches import WatchStream, msgpack_frame
from apiserver.model import errors, wire
from apiserver.model.objects import is_deeper_than
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from apiserver.model.sharing import NUMEROUS, shared
from apiserver.model.yaml_text import MAX_DEPTH
from apiserver.registry.registry import Registry


class EmulatorRoutes:
    def __init__(self, registry: Registry, clock: RealClock) -> None:
        self._registry, self._clock = registry, clock

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(wire.BATCH, self._batch),
            web.get(wire.WATCH + "/{resource}", self._watch),
            web.post(wire.SAMPLES, self._samples),
            web.get(wire.CLOCK, self._read_clock),
            web.post(wire.CLOCK, self._start_clock),
        ]

    async def _batch(self, http: web.Request) -> web.Response:
        batch: list[Request] = await read_body(http, list[Request])
        resent = "resent" in http.query
        for request in batch:
            request.resent |= resent
            if request.resource not in NUMEROUS:  # whose types hold them to a few levels
                if is_deeper_than(MAX_DEPTH, request.body):
                    raise too_deep()
            elif isinstance(request.body, dict) and "status" in request.body:
                request.body["status"] = shared(request.body["status"])
        answer, took_effect = self._registry.handle(batch), self._clock.now()
        replies = await answer
        if replies and replies[0].code == 503:
            return json_response(replies[0].body, 503)
        replies = [
            Reply(reply.code) if request.quiet and reply.ok else reply
            for request, reply in zip(batch, replies, strict=True)
        ]
        response = negotiated_response(http, replies)
        response.headers[wire.TOOK_EFFECT] = repr(took_effect)
        return response

    async def _watch(self, http: web.Request) -> web.StreamResponse:
        version, stream = http.query.get("resourceVersion", ""), WatchStream(msgpack_frame)
        if not version.isdecimal():
            raise errors.bad_request("resourceVersion is required")
        unsubscribe = self._registry.subscribe(http.match_info["resource"], int(version), dict(http.query), stream)
        try:
            return await stream.respond(http, wire.MSGPACK)
        finally:
            unsubscribe()

    async def _samples(self, http: web.Request) -> web.Response:
        for sample in await read_body(http, list[Sample]):
            self._registry.record(sample)
        return json_response({})

    async def _read_clock(self, http: web.Request) -> web.Response:
        clock = self._clock
        if "wait" in http.query and clock.epoch is None:
            await clock.sleep_until(0.0)
        return json_response({"epoch": clock.epoch, "speed": clock.speed, "now": clock.now()})

    async def _start_clock(self, http: web.Request) -> web.Response:
        if self._clock.epoch is None:
            self._clock.start(time.time())
        return await self._read_clock(http)
