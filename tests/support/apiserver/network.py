"""An API server, relays and clients on loopback, all in the test's process."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from apiserver.client.clocks.real import RealClock
from apiserver.client.transports.http import HttpClient
from apiserver.http.relay.server import relaying
from apiserver.http.server import serving
from apiserver.model import requests
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.kinds import PODS
from apiserver.model.wire.endpoint import Endpoint
from apiserver.registry.registry import Registry
from apiserver.storage.memory import MemoryStore
from emulator.runtime.system import ports
from tests.support.builders import pod


class Network:
    """An API server with a token, and the relays and clients that a test adds."""

    async def open(self, stack):
        self.stack, self.clock, self.takes_standard_calls = stack, RealClock(pytest.fail), True
        self.clock.start(self.clock.unix_time())
        stack.callback(self.clock.close)
        self.registry = Registry(MemoryStore(), self.clock)
        await self.registry.open()
        listener = stack.enter_context(ports.listen(0))
        await stack.enter_async_context(
            serving(
                self.registry,
                self.clock,
                listener,
                token="server",
                takes_standard_calls=lambda: self.takes_standard_calls,
            )
        )
        self.server = Endpoint(ports.url_of(listener), "server")

    async def relay(self, to=None, more_routes=lambda _: {}):
        """The relay's endpoint, and the function that stops it."""
        own = await self.stack.enter_async_context(AsyncExitStack())
        listener = own.enter_context(ports.listen(0))
        await own.enter_async_context(relaying(to or self.server, listener, more_routes, token="relay"))
        return Endpoint(ports.url_of(listener), "relay"), own.aclose

    def client(self, relay, server=None):
        clock = RealClock(pytest.fail)
        clock.start(self.clock.epoch)
        client = HttpClient(server or self.server, clock, NO_LATENCY)
        client.use_relay(relay)
        self.stack.push_async_callback(client.close)
        self.stack.callback(clock.close)
        return client

    async def create(self, *names, **more):
        await self.registry.handle([requests.create(PODS, pod(name, **more)) for name in names])

    @property
    def watches(self):
        return len(self.registry.cache._by_resource[PODS].subscribers)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


def on_a_network(test):
    async def play():
        async with AsyncExitStack() as stack:
            await (network := Network()).open(stack)
            await test(network)

    return lambda: asyncio.run(play())
