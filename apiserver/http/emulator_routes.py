"""Routes for the emulator's own components: batches, msgpack watches, samples and the clock."""

import asyncio
import time
from functools import partial

from msgspec.structs import astuple

from apiserver.client.clocks.clock import resolve
from apiserver.client.clocks.real import RealClock
from apiserver.http.calls import Answer, Call, OnAnswer, call_of, response_of
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import as_api_error, decode_body, json_response, too_deep, unreadable
from apiserver.http.routing import Routes
from apiserver.http.watches import WatchStream, msgpack_frame
from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.input.yaml_text import MAX_DEPTH
from apiserver.model.kinds import EVENTS, LEASES, NODES, PODS
from apiserver.model.objects import is_deeper_than
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Hold, Sample
from apiserver.model.transaction import Transaction
from apiserver.model.values.names import subdomain_fault
from apiserver.model.wire import framing
from apiserver.registry.registry import Registry
from apiserver.registry.state.head import NO_SPACE, no_space
from apiserver.registry.stored import is_json

_EXPENDABLE = (EVENTS, LEASES)  # a component goes on when a full store refuses one of these
_LIMITED_BY_TYPE = (PODS, NODES, EVENTS)  # numerous kinds whose types limit their depth and their values
_FREE_FORM_FIELD = b"fieldsV1"  # the only field of those kinds that may hold anything
_LONGEST_REPLICA_NAME = 1024
_LARGEST_NUMBER = 1e12  # the limit on a sample's seconds, shares and counts


class EmulatorRoutes:
    """The routes under /schedlab/v1. What arrives here is trusted no more than on the standard paths."""

    def __init__(self, registry: Registry, clock: RealClock) -> None:
        self._registry, self._clock = registry, clock

    def routes(self) -> Routes:
        return {
            f"POST {framing.BATCH}": self._post,
            f"GET {framing.WATCH}/{{resource}}": self._watch,
            f"POST {framing.SAMPLES}": self._post,
            f"GET {framing.CLOCK}": self._read_clock,
            f"POST {framing.CLOCK}": self._start_clock,
        }

    async def _post(self, http: HttpRequest) -> HttpResponse:
        answered: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        call = await call_of(http)
        self.perform(call, partial(resolve, answered))
        return response_of(call, await answered)

    def perform(self, call: Call, then: OnAnswer) -> None:
        try:
            if call.route == framing.BATCH:
                batch = self._checked_batch(call)
                self._registry.serve(batch, partial(_answer_batch, call, batch, self._clock.now(), then))
            elif call.route == framing.SAMPLES:
                self._record(decode_body(call.body, list[Sample], call.content_type))
                # The answer comes after the callback in which the journal writes the samples.
                asyncio.get_running_loop().call_soon(then, Answer(200, call.encode({})))
            else:
                raise errors.no_such_route()
        except Exception as error:
            then(Answer.of_error(as_api_error(error)))

    def _checked_batch(self, call: Call) -> list[Request]:
        batch: list[Request] = decode_body(call.body, list[Request], call.content_type)
        has_free_form = _FREE_FORM_FIELD in call.body
        for request in batch:
            request.resent |= call.resent
            if request.transaction:
                _check_transaction(request.transaction)
            if has_free_form or request.resource not in _LIMITED_BY_TYPE:
                _check_free_form(request.body)
        return batch

    def _record(self, samples: list[Sample]) -> None:
        if not all(map(_is_in_range, samples)):
            raise errors.bad_request(f"a sample's numbers must be less than {_LARGEST_NUMBER:g}")
        for sample in samples:
            self._registry.record(sample)

    async def _watch(self, http: HttpRequest, resource: str) -> HttpResponse:
        part, stream, latest = (
            http.query.get(framing.PART),
            WatchStream(msgpack_frame),
            str(self._registry.cache.version),
        )
        version = latest if part == framing.FUTURE else http.query.get("resourceVersion", "")
        if not version.isdecimal():
            raise errors.bad_request("resourceVersion is required")
        unsubscribe = self._registry.subscribe(resource, int(version), dict(http.query), stream)
        if part == framing.PAST:
            unsubscribe()
            stream.disconnect()
        try:
            return await stream.respond(http, framing.MSGPACK, [(framing.VERSION, latest)])
        finally:
            unsubscribe()

    async def _read_clock(self, http: HttpRequest) -> HttpResponse:
        clock = self._clock
        if "wait" in http.query and clock.epoch is None:
            await clock.sleep_until(0.0)
        return json_response(
            {"epoch": clock.epoch, "calendar": clock.calendar, "speed": clock.speed, "now": clock.now()}
        )

    async def _start_clock(self, http: HttpRequest) -> HttpResponse:
        if self._clock.epoch is None:
            self._clock.start(time.time())
        return await self._read_clock(http)


def _answer_batch(call: Call, batch: list[Request], took_effect: float, then: OnAnswer, replies: list[Reply]) -> None:
    """Answer a batch. The registry calls this among the other callers of a group, so nothing may be raised."""
    try:
        answer = Answer(200, call.encode(_wanted_replies(batch, replies)), took_effect)
    except Exception as error:
        answer = Answer.of_error(as_api_error(error))
    then(answer)


def _wanted_replies(batch: list[Request], replies: list[Reply]) -> list[Reply]:
    """Return the replies without the bodies that nobody reads. Raises ApiError if the batch must be sent again."""
    if replies and replies[0].code == 503:
        raise ApiError.from_status(replies[0].body)
    for request, reply in zip(batch, replies, strict=True):
        if reply.code == NO_SPACE and request.resource not in _EXPENDABLE:
            raise no_space(reply.body["message"])
    return [
        Reply(reply.code) if request.quiet and reply.ok else reply
        for request, reply in zip(batch, replies, strict=True)
    ]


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
