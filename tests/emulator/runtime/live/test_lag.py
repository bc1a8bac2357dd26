"""A live run says that it lagged, wherever things were held up, unless chaos held them up on purpose."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from apiserver.client.clocks.real import RealClock
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.client.transports.http import HttpClient
from apiserver.client.transports.link import Condition
from apiserver.http.server import serving
from apiserver.model import requests
from apiserver.model.emulation.timings import ROUND_TIMINGS
from apiserver.model.kinds import PODS
from apiserver.model.samples import Backlog, Lag, Struck
from apiserver.registry.registry import Registry
from apiserver.storage.memory import MemoryStore
from emulator.chaos.server import impair_store
from emulator.measure.headlines import has_lagged
from emulator.measure.meters.lag import LagMeter
from emulator.measure.recorder import Recorder
from emulator.runtime.system import ports
from emulator.spec.plan import Plan
from tests.support.builders import pod

SLOW, ROUNDING = 0.15, 0.002
NONE = {"mean": 0.0, "max": 0.0}


class SlowServer:
    """The server's store takes `SLOW` for each write, and the recorder is told of no fault."""

    def __init__(self, registry, client):
        self.client, self._seen = client, asyncio.Queue()
        self._recorder = Recorder(Plan(), registry.cache)
        registry.observers.append(self._recorder)
        impair_store(registry, Condition(request_delay=SLOW))

    async def watch(self):
        context = Context(self.client, self.client.clock, 0)
        await Informer(context, PODS, unparsed, lambda _, new: self._seen.put_nowait(new)).start()
        await self.create("connected")

    async def create(self, name):
        await self.client.call(requests.create(PODS, pod(name)))
        await self._seen.get()

    async def figures(self):
        await self.client.flush_samples()
        return self._recorder.figures(self.client.clock.now())


@asynccontextmanager
async def slow_server(latency):
    clocks = RealClock(pytest.fail), RealClock(pytest.fail)
    registry = Registry(MemoryStore(), clocks[0])
    await registry.open()
    with ports.listen(0) as listener:
        async with serving(registry, clocks[0], listener):
            client = HttpClient(f"http://127.0.0.1:{listener.getsockname()[1]}", clocks[1], latency)
            epoch = clocks[0].unix_time()
            clocks[0].start(epoch)
            try:
                yield SlowServer(registry, client), epoch
            finally:
                client.clock.close()
                await client.close()


def test_a_slow_store_makes_replies_watches_and_the_next_request_late():
    async def play():
        async with slow_server(ROUND_TIMINGS.latency) as (server, epoch):
            server.client.clock.start(epoch)
            await server.watch()
            await asyncio.gather(*(server.create(f"p-{n}") for n in range(501)))  # one more than a batch holds
            return await server.figures()

    figures = asyncio.run(play())
    # On a busy machine part of the store's time passes before the server has noted when the writes took effect.
    assert figures["lag"]["replies"]["mean"] >= SLOW / 2
    assert figures["lag"]["watches"]["mean"] >= SLOW / 2
    assert figures["lag"]["requests"]["max"] >= SLOW / 2
    assert has_lagged(figures)
    assert "changes reached their watchers" in figures["notes"][0]


def test_set_up_and_a_pause_are_no_lag():
    async def play():
        async with slow_server(ROUND_TIMINGS.latency) as (server, epoch):
            client, clock = server.client, server.client.clock
            set_up = client.send(requests.create(PODS, pod("early")))
            clock.start(epoch)
            await set_up
            clock.counts_lag = False
            paused = client.send(requests.create(PODS, pod("paused")))
            clock.counts_lag = True
            await paused
            return await server.figures()

    assert asyncio.run(play())["lag"]["requests"] == NONE


def lag_after(*samples):
    meter = LagMeter(Plan())
    for sample in samples:
        meter.sampled(sample)
    return meter.figures(100)["lag"]


def test_punctual_timers_do_not_dilute_a_backlog():
    lag = lag_after(Lag(1_000_000, 1000, 0.004), Backlog("requests", 10, 5.0, 0.9, 1, 2))
    assert (lag["mean"], lag["max"]) == (0.5, 0.9)
    assert (lag["timers"], lag["watches"]) == ({"mean": 0.001, "max": 0.004}, NONE)


@pytest.mark.parametrize(
    ("verb", "victim", "start", "back", "counts"),
    [
        ("kill", "apiserver", 11, 11.5, False),
        ("pause", "apiserver", 5, None, False),
        ("delay", "etcd", 5, 10.5, False),
        ("kill", "etcd", 5, 9, True),
        ("kill", "etcd", 13, None, True),
        ("delay", "apiserver", 5, None, True),  # the delay is added outside the client
        ("pause", "kubelets", 5, None, True),
    ],
)
def test_only_a_fault_that_held_the_server_up_at_the_time_excuses_a_backlog(verb, victim, start, back, counts):
    struck = Struck(0, "fault", verb, victim, start, back, back, processes=[victim])
    backlog = Backlog("watches", 1, 2.0, 2.0, 10, 12)
    assert lag_after(struck, backlog)["mean"] == lag_after(backlog, struck)["mean"] == (2 if counts else 0)


def test_a_long_run_loses_no_sample():
    assert (
        lag_after(Backlog("requests", 1, 5000, 5000, 0, 1), *[Backlog("requests", 1, 0, 0, 1, 2)] * 4999)["mean"] == 1
    )
