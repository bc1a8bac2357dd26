"""Routes for the emulator's own components: batches, msgpack watches, samples and the clock."""

import time

from aiohttp import web
from msgspec.structs import astuple

from apiserver.client.clocks.real import RealClock
from apiserver.http.responses import json_response, negotiated_response, read_body, too_deep, unreadable
from apiserver.http.watches import WatchStream, msgpack_frame
from apiserver.model import errors, fast_paths
from apiserver.model.input.yaml_text import MAX_DEPTH
from apiserver.model.kinds import EVENTS, LEASES
from apiserver.model.objects import is_deeper_than
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Hold, Sample
from apiserver.model.transaction import Transaction
from apiserver.model.values.names import subdomain_fault
from apiserver.model.wire import framing
from apiserver.model.wire.sharing import NUMEROUS, shared
from apiserver.registry.registry import Registry
from apiserver.registry.state.head import NO_SPACE, no_space
from apiserver.registry.stored import is_json

_EXPENDABLE = (EVENTS, LEASES)  # a component goes on when a full store refuses one of these
_FREE_FORM_FIELD = b"fieldsV1"  # the only field of a pod or a node that may hold anything
_LONGEST_REPLICA_NAME = 1024
_LARGEST_NUMBER = 1e12  # the limit on a sample's seconds, shares and counts


class EmulatorRoutes:
    """The routes under /schedlab/v1. What arrives here is trusted no more than on the standard paths."""

    def __init__(self, registry: Registry, clock: RealClock) -> None:
        self._registry, self._clock = registry, clock
        self._shares_parts = fast_paths.are_on()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(framing.BATCH, self._batch),
            web.get(framing.WATCH + "/{resource}", self._watch),
            web.post(framing.SAMPLES, self._samples),
            web.get(framing.CLOCK, self._read_clock),
            web.post(framing.CLOCK, self._start_clock),
        ]

    async def _batch(self, http: web.Request) -> web.Response:
        batch: list[Request] = await read_body(http, list[Request])
        resent, has_free_form = "resent" in http.query, _FREE_FORM_FIELD in await http.read()
        for request in batch:
            request.resent |= resent
            if request.transaction:
                _check_transaction(request.transaction)
            if has_free_form or request.resource not in NUMEROUS:  # pods' and nodes' types limit their depth
                _check_free_form(request.body)
            elif self._shares_parts and isinstance(request.body, dict) and "status" in request.body:
                request.body["status"] = shared(request.body["status"])
        answer, took_effect = self._registry.handle(batch), self._clock.now()
        replies = await answer
        if replies and replies[0].code == 503:
            return json_response(replies[0].body, 503)
        for request, reply in zip(batch, replies, strict=True):
            if reply.code == NO_SPACE and request.resource not in _EXPENDABLE:  # a component sends its batch again
                raise no_space(reply.body["message"])
        replies = [
            Reply(reply.code) if request.quiet and reply.ok else reply
            for request, reply in zip(batch, replies, strict=True)
        ]
        response = negotiated_response(http, replies)
        response.headers[framing.TOOK_EFFECT] = repr(took_effect)
        return response

    async def _watch(self, http: web.Request) -> web.StreamResponse:
        version, stream = http.query.get("resourceVersion", ""), WatchStream(msgpack_frame)
        if not version.isdecimal():
            raise errors.bad_request("resourceVersion is required")
        unsubscribe = self._registry.subscribe(http.match_info["resource"], int(version), dict(http.query), stream)
        try:
            return await stream.respond(http, framing.MSGPACK)
        finally:
            unsubscribe()

    async def _samples(self, http: web.Request) -> web.Response:
        samples = await read_body(http, list[Sample])
        if not all(map(_is_in_range, samples)):
            raise errors.bad_request(f"a sample's numbers must be less than {_LARGEST_NUMBER:g}")
        for sample in samples:
            self._registry.record(sample)
        return json_response({})

    async def _read_clock(self, http: web.Request) -> web.Response:
        clock = self._clock
        if "wait" in http.query and clock.epoch is None:
            await clock.sleep_until(0.0)
        return json_response(
            {"epoch": clock.epoch, "calendar": clock.calendar, "speed": clock.speed, "now": clock.now()}
        )

    async def _start_clock(self, http: web.Request) -> web.Response:
        if self._clock.epoch is None:
            self._clock.start(time.time())
        return await self._read_clock(http)


def _check_free_form(body: object) -> None:
    if is_deeper_than(MAX_DEPTH, body):
        raise too_deep()
    if not is_json(body):
        raise unreadable("it holds a value that JSON cannot express")


def _is_in_range(sample: Sample) -> bool:
    """Whether a sample's numbers are within the limit. Only a Hold's `until` may be infinite."""
    values = (sample.time, min(sample.until, 0.0)) if isinstance(sample, Hold) else astuple(sample)
    return all(abs(value) < _LARGEST_NUMBER for value in values if type(value) is float)


def _check_transaction(transaction: Transaction) -> None:
    """The names of the replica and the nodes end up in pods, whose size a commit does not measure."""
    if not 0 < len(transaction.replica) <= _LONGEST_REPLICA_NAME:
        raise errors.bad_request(f"a commit's replica needs a name of 1 to {_LONGEST_REPLICA_NAME} characters")
    for node in {node for group in transaction.groups for placement in group for node in placement.nodes()}:
        if fault := subdomain_fault(node):
            raise errors.bad_request(f"a commit names the node {node[:300]!r}: {fault}")
