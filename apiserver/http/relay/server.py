"""A relay's routes: the watches, batches and samples of the emulator's own components."""

import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from apiserver.http.calls import Answer, Call, OnAnswer, answer_calls, call_of, response_of
from apiserver.http.dispatch import Dispatcher
from apiserver.http.overload import Seats
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.relay.shared_watches import SharedWatches
from apiserver.http.relay.uplink import Uplink
from apiserver.http.routing import Routes
from apiserver.http.server import listening
from apiserver.model import errors
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint

_POSTS = (framing.BATCH, framing.SAMPLES)


@asynccontextmanager
async def relaying(
    server: Endpoint,
    listener: socket.socket,
    more_routes: Callable[[Uplink], Routes] = lambda _: {},
    *,
    tls: ssl.SSLContext | None = None,
    token: str | None = None,
) -> AsyncIterator[None]:
    """Serve on `listener` for the length of the block. `server` may be another relay."""
    uplink = Uplink(server)
    watches = SharedWatches(uplink)

    async def post(http: HttpRequest) -> HttpResponse:
        call = await call_of(http)
        return response_of(call, await uplink.ask(call))

    def pass_on(call: Call, then: OnAnswer) -> None:
        """Pass another relay's call on. The server trusts a front's own calls, so nobody else may make those."""
        if call.route in _POSTS:
            uplink.perform(call, then)
        else:
            then(Answer.of_error(errors.no_such_route()))

    routes: Routes = {
        **{f"POST {path}": post for path in _POSTS},
        f"GET {framing.WATCH}/{{resource}}": lambda http, resource: watches.respond(http),
        f"POST {framing.CALLS}": partial(answer_calls, perform=pass_on),
        **more_routes(uplink),
    }
    dispatcher = Dispatcher(routes, token, Seats(times=2))  # the server's limits are met first
    try:
        async with listening(dispatcher, listener, watches.disconnect_all, tls):
            yield
    finally:
        await uplink.close()
