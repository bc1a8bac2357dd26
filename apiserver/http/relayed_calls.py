"""The API server's end of a relay's calls. Each call takes a seat and is counted, as if it had come alone."""

import time
from collections.abc import Callable
from functools import lru_cache, partial
from http import HTTPStatus

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from apiserver.http.calls import Answer, Call, OnAnswer, Perform, answer_calls
from apiserver.http.overload import Lane, Seats
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.request_metrics import Labels, RequestMetrics
from apiserver.http.responses import as_api_error
from apiserver.model.encoding import to_msgpack
from apiserver.model.kinds import PODS
from apiserver.model.requests import Reply, Request
from apiserver.registry.registry import Registry

STANDARD = "standard"  # the route of a front's call, whose body is a StandardCall and whose answer is a Reply
DECLINED = HTTPStatus.MISDIRECTED_REQUEST.value  # the front must send the request as it came

_KEPT_SPECS = 2048
_LARGEST_SPEC_BYTES = 2**15


class StandardCall(Struct, array_like=True, gc=False):
    """A request to a standard path that a front has read and checked, and the labels to count it under."""

    request: Request
    labels: Labels
    spec: bytes = b""  # a new pod's spec, if it travels apart so that the writer can find it by its bytes


_decode_call = msgpack.Decoder(StandardCall).decode
_decode_spec = lru_cache(_KEPT_SPECS)(msgpack.decode)


def encode_standard(request: Request, labels: Labels, reuses_specs: bool) -> bytes:
    is_new_pod = (request.verb, request.resource, request.subresource) == ("create", PODS, "")
    spec = msgpack.encode(request.body["spec"]) if reuses_specs and is_new_pod and "spec" in request.body else b""
    if not 0 < len(spec) <= _LARGEST_SPEC_BYTES:
        return msgpack.encode(StandardCall(request, labels))
    return msgpack.encode(StandardCall(replace(request, body=request.body | {"spec": None}), labels, spec))


def _decode_standard(data: bytes) -> StandardCall:
    call = _decode_call(data)
    if call.spec:
        call.request.body["spec"] = _decode_spec(call.spec)
    return call


class RelayedCalls:
    """Performs the calls of relays and fronts."""

    def __init__(
        self,
        registry: Registry,
        seats: Seats,
        metrics: RequestMetrics,
        perform: Perform,
        takes_standard_calls: Callable[[], bool],
    ) -> None:
        self._registry, self._seats, self._metrics = registry, seats, metrics
        self._perform_own, self._takes_standard_calls = perform, takes_standard_calls

    async def respond(self, http: HttpRequest) -> HttpResponse:
        return await answer_calls(http, self._perform)

    def _perform(self, call: Call, then: OnAnswer) -> None:
        if call.route == STANDARD:
            self._perform_standard(call, then)
        elif refusal := self._seats.take(Lane.EMULATOR):
            then(Answer.of_error(refusal))
        else:
            self._perform_own(call, partial(self._answer_own, call.route, time.perf_counter(), then))

    def _answer_own(self, route: str, began: float, then: OnAnswer, answer: Answer) -> None:
        self._seats.taken[Lane.EMULATOR] -= 1
        self._metrics.observe(("POST", "", "", "", route, ""), answer.code, began)
        then(answer)

    def _perform_standard(self, call: Call, then: OnAnswer) -> None:
        standard = _decode_standard(call.body) if self._takes_standard_calls() else None
        lane = Lane.READ if standard and standard.request.verb == "get" else Lane.WRITE
        if standard is None or not self._seats.has_room(lane):
            then(Answer(DECLINED))
            return
        self._seats.take(lane)
        answer = partial(self._answer_standard, lane, standard.labels, time.perf_counter(), then)
        self._registry.serve([standard.request], answer)

    def _answer_standard(self, lane: Lane, labels: Labels, began: float, then: OnAnswer, replies: list[Reply]) -> None:
        self._seats.taken[lane] -= 1
        self._metrics.observe(labels, replies[0].code, began)
        try:
            answer = Answer(200, msgpack.encode(replace(replies[0], body=Raw(to_msgpack(replies[0].body)))))
        except Exception as error:  # the registry has other callers to answer
            answer = Answer.of_error(as_api_error(error))
        then(answer)
