"""Routing, `Expect` and the time limit, as a client sees them on the wire."""

import asyncio
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from msgspec import json, msgpack

from apiserver.http import overload
from apiserver.http.calls import Call
from apiserver.http.emulator_routes import EmulatorRoutes
from apiserver.model.samples import Turn
from apiserver.model.wire import framing
from emulator.measure.journal import Journal
from tests.support.apiserver.network import on_a_network
from tests.support.builders import pod

PODS = "/api/v1/namespaces/default/pods"


async def begin(net, line, *headers, to=None):
    """Send a request's head, and return the connection."""
    to = to or net.server
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(to.url).port)
    net.stack.enter_context(closing(writer))
    lines = f"{line} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {to.token}", *headers, "", ""
    writer.write("\r\n".join(lines).encode())
    return reader, writer


async def code_from(reader):
    return int((await reader.readuntil(b"\r\n\r\n")).split()[1])


async def code_of(net, line, to=None):
    return await code_from((await begin(net, line, to=to))[0])


@on_a_network
async def test_a_request_finds_its_route_by_method_and_path(net):
    relay, _ = await net.relay()
    watch = f"GET {framing.WATCH}/pods"
    expected = {
        ("HEAD /readyz", net.server): 200,
        ("OPTIONS *", net.server): 404,
        (f"{watch}?resourceVersion={net.registry.cache.version}", net.server): 200,
        (f"{watch}/more", net.server): 404,
        (f"GET {framing.BATCH}", relay): 405,
        ("GET /nothing", relay): 404,
    }
    assert {request: await code_of(net, *request) for request in expected} == expected


@on_a_network
async def test_a_client_that_waits_to_send_its_body_is_asked_for_it(net):
    body = json.encode(pod("a"))
    reader, writer = await begin(net, f"POST {PODS}", "Expect: 100-continue", f"Content-Length: {len(body)}")
    assert await code_from(reader) == 100
    writer.write(body)
    assert await code_from(reader) == 201


@on_a_network
async def test_each_request_that_takes_too_long_gets_504_and_gives_up_its_seat(net):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overload, "REQUEST_SECONDS", 0.05)
        patch.setitem(overload.SEATS, overload.Lane.WRITE, 2)
        for _ in range(2):
            unfinished = [await begin(net, f"POST {PODS}", "Content-Length: 9") for _ in range(2)]
            assert [await code_from(reader) for reader, _ in unfinished] == [504, 504]


def test_samples_are_in_the_journal_when_their_sender_is_answered(tmp_path):
    @on_a_network
    async def play(net):
        (journal := Journal(tmp_path)).begin()
        net.registry.observers.append(journal)
        samples = msgpack.encode([Turn(name, 0.0, 1.0, 0.0, []) for name in ("first", "last")])
        at_answer = asyncio.get_running_loop().create_future()
        routes = EmulatorRoutes(net.registry, net.clock)
        routes.perform(
            Call(framing.SAMPLES, samples), lambda _: at_answer.set_result((tmp_path / "entries").read_bytes())
        )
        assert b"first" in await at_answer and b"last" in await at_answer

    play()
