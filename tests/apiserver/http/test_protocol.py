"""HTTP/1.1 as clients see it on the wire, on the product's loop and on asyncio's."""

import asyncio
import gc
import socket
from contextlib import AsyncExitStack, closing

import pytest
import uvloop
from msgspec import msgpack

from apiserver.http.calls import Answer, Call, answer_calls
from apiserver.http.dispatch import Dispatcher
from apiserver.http.overload import Seats
from apiserver.http.protocol import STREAMED, HttpRequest, HttpResponse, accepting, connection
from apiserver.http.relay.uplink import Uplink
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.system import ports
from tests.support.apiserver.network import until

MIB = 2**20
GET = b"GET /echo HTTP/1.1\r\n\r\n"
POST = b"POST /echo HTTP/1.1\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


class Server:
    """A dispatcher with a few routes. A stream ends when `may_end` is set, and a call is answered with its body."""

    async def open(self, stack):
        self.stack, self.seats, self.may_end, self.calls = stack, Seats(), asyncio.Event(), []
        routes = {
            "GET /echo": self.echo,
            "POST /echo": self.echo,
            "GET /api/stream": self.stream,
            f"POST {framing.CALLS}": lambda http: answer_calls(http, self.perform),
        }
        self.dispatcher = Dispatcher(routes, None, self.seats)
        listener = stack.enter_context(ports.listen(0))
        self.address, self.url = listener.getsockname(), ports.url_of(listener)
        serving = await stack.enter_async_context(AsyncExitStack())
        await serving.enter_async_context(accepting(self.dispatcher.handle, listener, None))
        self.stop = serving.aclose

    async def echo(self, http):
        body = await http.read()
        return HttpResponse(body + (http.headers.get("x", "") + http.query.get("x", "")).encode(), "text/plain")

    async def stream(self, http):
        http.begin_stream("text/plain")
        await http.write(b"piece")
        await self.may_end.wait()
        if "fail" in http.query:
            return HttpResponse(b"", "text/plain", 500)
        return STREAMED

    def perform(self, call, then):
        self.calls.append(call.route)
        if call.route != "unanswered":
            then(Answer(200, call.body))

    async def send(self, data=b""):
        reader, writer = await asyncio.open_connection(*self.address)
        self.stack.enter_context(closing(writer))
        writer.write(data)
        return reader, writer

    async def send_all_then_read(self, data):
        """Return all that comes back to a client that reads only once it has sent everything, as http.client does."""

        def exchange():
            with socket.create_connection(self.address, 5) as client, client.makefile("rb") as file:
                client.sendall(data)
                return file.read()

        return await asyncio.to_thread(exchange)

    def uplink(self):
        uplink = Uplink(Endpoint(self.url))
        self.stack.push_async_callback(uplink.close)
        return uplink

    async def until_seats_are_free(self):
        await until(lambda: not self.seats.taken.total())


def on_both_loops(test):
    async def play():
        async with asyncio.timeout(8), AsyncExitStack() as stack:
            asyncio.get_running_loop().set_exception_handler(lambda _, context: server.logged.append(context))
            await server.open(stack)
            await test(server)

    server = Server()

    @pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
    def on_a_loop(run):
        server.logged = []
        run(play())
        assert not server.logged

    return on_a_loop


async def let_the_loop_turn(times):
    """The server reads what it can in each turn."""
    for _ in range(times):
        await asyncio.sleep(0)


async def answer(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = int(head.partition(b"Content-Length: ")[2].split()[0])
    return int(head.split()[1]), await reader.readexactly(length)


@on_both_loops
async def test_pipelined_requests_are_answered_in_order_however_they_are_split(server):
    expected = {
        POST + b"Empty:\r\nX: a \r\nx: second\r\nContent-Length: 4\r\n\r\nbody": b"bodya",
        CHUNKED + b"2;name=value\r\nch\r\n3\r\nunk\r\n0\r\nX: trailer\r\nEmpty:\r\n\r\n": b"chunk",
        POST + H2C + b"Content-Length: 3\r\n\r\nh2c": b"h2c",
        POST + H2C + b"Transfer-Encoding: chunked\r\nEmpty: \r\n\r\n1\r\nc\r\n0\r\n\r\n": b"c",
        b"\r\nGET http://localhost/%65cho?x=%ff&x=2 HTTP/1.1\r\nX: \xff\r\n\r\n": "\ufffd".encode() * 2,
        b"GET /echo?x=old HTTP/1.0\r\nConnection: keep-alive\r\n\r\n": b"old",
    }
    data = b"".join(expected)
    for size in (1, 7, len(data)):
        reader, writer = await server.send()
        for start in range(0, len(data), size):
            writer.write(data[start : start + size])
            await let_the_loop_turn(2)
        assert [await answer(reader) for _ in expected] == [(200, body) for body in expected.values()]


@on_both_loops
async def test_a_connection_ends_when_its_client_asks_for_that(server):
    server.may_end.set()
    endings = {
        b"GET /echo?x=a HTTP/1.0\r\n\r\n": b"a",
        b"GET /echo?x=a HTTP/1.0\r\n" + H2C + b"\r\n": b"a",
        b"GET /echo?x=a HTTP/1.1\r\nConnection: close\r\n\r\n" + GET * (MIB // 4): b"a",
        b"HEAD /echo?x=a HTTP/1.1\r\nConnection: close\r\n\r\n": b"",
        b"GET /api/stream HTTP/1.0\r\nConnection: keep-alive\r\n\r\n": b"piece",
        b"GET /api/stream HTTP/1.1\r\nConnection: close\r\n\r\n": b"5\r\npiece\r\n0\r\n\r\n",
        b"HEAD /api/stream HTTP/1.1\r\n\r\n": b"",
    }
    for request, body in endings.items():
        assert (await server.send_all_then_read(request)).endswith(b"Connection: close\r\n\r\n" + body)


@on_both_loops
async def test_a_malformed_request_gets_400_after_the_answers_before_it(server):
    for malformed in (
        b"\x16\x03\x01 the start of TLS",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        b"CONNECT localhost:1 HTTP/1.1\r\n\r\n",
        b"GET /\xff HTTP/1.1\r\n\r\n",
        POST + b"N\xe4me: value\r\n\r\n",
        POST + b"Content-Length: -1\r\n\r\n",
        POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST + b"Transfer-Encoding: gzip\r\n\r\n",
        CHUNKED + b"zz\r\n",
        CHUNKED + b"1\r\nlonger\r\n",
        CHUNKED + b"0\r\nno colon\r\n\r\n",
    ):
        reader, _ = await server.send(GET + malformed + GET)
        assert await answer(reader) == (200, b"")
        code, status = await answer(reader)
        assert (code, b"not valid HTTP" in status, await reader.read()) == (400, True, b""), malformed


@on_both_loops
async def test_a_refusal_reaches_a_client_that_is_still_sending(server):
    much, last = b"a" * (12 * MIB), b"Connection: close\r\n"
    for code, start, end in (
        (431, b"GET /", b""),
        (431, POST + b"X: ", b""),
        (431, CHUNKED + b"0\r\nTrailer: ", b""),
        (400, CHUNKED + b"zz", b""),
        (413, POST + last + b"Content-Length: %d\r\n\r\n" % len(much), b""),
        (413, POST + last + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(much), b"\r\n0\r\n\r\n"),
        (403, POST + last + b"Host: example.com\r\nContent-Length: %d\r\n\r\n" % len(much), b""),
    ):
        assert (await server.send_all_then_read(start + much + end)).startswith(b"HTTP/1.1 %d" % code)


@on_both_loops
async def test_a_body_that_is_announced_too_long_is_refused_at_once_and_then_skipped(server):
    reader, writer = await server.send(POST + b"Expect: nothing\r\nContent-Length: %d\r\n\r\n" % (3 * MIB + 1))
    assert (await answer(reader))[0] == 413
    writer.write(bytes(3 * MIB + 1) + POST + b"Content-Length: %d\r\n\r\n" % (3 * MIB) + bytes(3 * MIB))
    assert await answer(reader) == (200, bytes(3 * MIB))


@on_both_loops
async def test_a_refused_client_that_neither_sends_nor_leaves_is_closed(server):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "_LINGER_SECONDS", 0.01)
        reader, _ = await server.send(b"POST /nothing HTTP/1.1\r\nContent-Length: 9\r\n\r\n")
        assert (await reader.read()).startswith(b"HTTP/1.1 404")


@on_both_loops
async def test_a_client_that_is_ahead_of_the_server_is_not_read(server):
    body = b"Content-Length: %d\r\n\r\n" % (32 * MIB) + bytes(32 * MIB)
    for rest in (body, b"\r\n" + POST + body):
        _, writer = await server.send(b"GET /api/stream HTTP/1.1\r\n" + rest)
        await let_the_loop_turn(500)
        assert writer.transport.get_write_buffer_size() > 0
        writer.transport.abort()
    server.may_end.set()


@on_both_loops
async def test_a_stream_whose_handler_fails_does_not_look_whole(server):
    reader, _ = await server.send(b"GET /api/stream?fail HTTP/1.1\r\n\r\n")
    await reader.readuntil(b"piece\r\n")
    server.may_end.set()
    assert await reader.read() == b""


@on_both_loops
async def test_a_fault_in_a_callback_is_logged_and_not_blamed_on_the_client(server):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "HttpRequest", lambda *_: 1 / 0)
        reader, _ = await server.send(GET)
        assert await reader.read() == b""
    assert isinstance(server.logged.pop()["exception"].__context__, ZeroDivisionError)


@on_both_loops
async def test_clients_that_leave_give_up_their_seats_and_leave_no_garbage(server):
    def alive(kind):
        return sum(type(each) is kind for each in gc.get_objects(0))

    gc.collect(0)
    gc.disable()  # so all that is made from here on stays in the youngest generation
    server.stack.callback(gc.enable)
    await answer((await server.send(GET))[0])
    await until(lambda: not alive(HttpRequest))
    stream = b"GET /api/stream HTTP/1.1\r\n\r\n"
    leaving = [await server.send(data) for data in (stream, stream + b"junk", POST + b"Content-Length: 9\r\n\r\n")]
    await until(lambda: server.seats.taken.total() == 3)
    for _, writer in leaving:
        writer.close()
    await server.until_seats_are_free()
    await until(lambda: (alive(HttpRequest), alive(connection._Connection)) == (0, 1))


@on_both_loops
async def test_a_server_that_stops_lets_requests_finish_for_a_moment(server):
    idle, _ = await server.send(GET)
    finishing, writer = await server.send(POST + b"Content-Length: 2\r\n\r\na")
    endless, _ = await server.send(b"GET /api/stream HTTP/1.1\r\n\r\n")
    await answer(idle), await endless.readuntil(b"piece\r\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "_CLOSING_SECONDS", 0.2)
        stopping = asyncio.create_task(server.stop())
        assert await idle.read() == b""
        writer.write(b"b")
        assert (await finishing.read()).endswith(b"Connection: close\r\n\r\nab")
        await stopping
    assert await endless.read() == b"" and not server.seats.taken.total()


@on_both_loops
async def test_a_relay_gets_each_answer_when_its_calls_outrun_the_connection(server):
    uplink, bodies = server.uplink(), [bytes([number]) * 3 * MIB for number in range(6)]
    answers = await asyncio.gather(*(uplink.ask(Call("echo", body)) for body in bodies))
    assert [each.body for each in answers] == bodies
    await uplink.close()
    await server.until_seats_are_free()


@on_both_loops
async def test_the_calls_of_a_relay_that_does_not_read_wait(server):
    frame = msgpack.encode([Call("echo", bytes(MIB))])
    frames = (len(frame).to_bytes(framing.LENGTH_BYTES) + frame) * 40
    head = f"POST {framing.CALLS} HTTP/1.1\r\nContent-Length: {len(frames)}\r\n\r\n"
    _, writer = await server.send(head.encode() + frames)
    await until(lambda: len(server.calls) >= 8)
    await let_the_loop_turn(500)
    assert len(server.calls) < 30
    writer.transport.abort()
    await server.until_seats_are_free()


@on_both_loops
async def test_a_call_that_no_frame_can_hold_fails_alone(server):
    uplink = server.uplink()
    answers = await asyncio.gather(uplink.ask(Call("echo", bytes(7 * MIB))), uplink.ask(Call("echo", b"")))
    assert [each.code for each in answers] == [413, 200]


@on_both_loops
async def test_a_relay_tells_its_callers_of_a_wrong_token_and_of_a_server_that_is_gone(server):
    uplink, server.dispatcher.token = server.uplink(), "secret"
    assert [(await uplink.ask(Call("echo", bytes(size)))).code for size in (0, 3 * MIB)] == [401, 401]
    server.dispatcher.token = None
    waiting = uplink.ask(Call("unanswered", b""))
    await until(lambda: server.calls)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "_CLOSING_SECONDS", 0.01)
        await server.stop()
    assert (await waiting).code == 503 and server.calls == ["unanswered"]
