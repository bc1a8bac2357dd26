"""The API server as a process: the registry, its store, HTTP and the recorder."""

import asyncio
import secrets
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import uvloop
from msgspec import Struct, json
from prometheus_client.core import Metric

from apiserver.client.clocks.clock import resolve
from apiserver.client.clocks.real import RealClock
from apiserver.http.impairment import Impairment
from apiserver.http.kubernetes.node_routes import NodeRoutes
from apiserver.http.server import serving
from apiserver.model.run_errors import RunError
from apiserver.model.wire.endpoint import Endpoint
from apiserver.registry.stored import check_stored
from apiserver.storage.endpoints import DEFAULT_MAX_OPERATIONS, NO_TLS_FILES, TlsFiles
from apiserver.storage.memory import MemoryStore
from apiserver.storage.store import Store, StoreError
from emulator.addons.built_in import BUILT_IN
from emulator.chaos.server import impair_store
from emulator.measure.journal import Journal
from emulator.measure.prometheus import stored_metrics
from emulator.runtime.access.credentials import server_side
from emulator.runtime.server.dashboard_routes import DashboardRoutes
from emulator.runtime.server.device_migration import complete_device_objects, drop_invalid_pod_claims
from emulator.runtime.server.fronts import running_fronts
from emulator.runtime.server.measurements import Measurements, Measuring
from emulator.runtime.server.migration import complete_replication_controllers
from emulator.runtime.server.readouts import LiveRegistry
from emulator.runtime.server.recorder_process import RecorderProcess
from emulator.runtime.server.result_routes import ResultRoutes
from emulator.runtime.system import ports
from emulator.runtime.system.collector import collect_briefly_from_now_on
from emulator.scenario.installed import AddOns


class ServerSettings(Struct):
    """The settings of an API server process, which it gets as JSON on its command line."""

    etcd: str | None = None
    scratch: bool = False  # the data is one run's: it has its own prefix in etcd, and is removed at the end
    seed: int = 0
    speed: float = 1.0
    wait_for_start: bool = False  # time stands still until a client starts it
    credentials: str = ""  # the folder of a certificate and a token; "" means plain HTTP
    journal: str = ""  # a folder, named for the run, from which the recorder recovers after a kill
    max_operations: int = DEFAULT_MAX_OPERATIONS  # the most that etcd takes in one transaction
    compact: bool = False  # whether the server may compact etcd's history
    etcd_tls: TlsFiles = NO_TLS_FILES
    add_ons: tuple[str, ...] = ()  # references to the user's add-ons
    fronts: int = 0  # processes that take the listener over from this one; with any, the recorder has a process too


async def serve(settings: ServerSettings, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    """Serve the API on `listener` until SIGINT or SIGTERM. `on_ready` is called once the store is open."""
    loop = asyncio.get_running_loop()
    ended: asyncio.Future[BaseException | None] = loop.create_future()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, resolve, ended, None)
    clock = RealClock(lambda error: resolve(ended, error), settings.speed)
    add_ons = BUILT_IN.with_own(settings.add_ons)
    store = _store(settings, clock, add_ons)
    if not settings.wait_for_start:
        clock.start(time.time())
    collect_briefly_from_now_on()
    try:
        async with AsyncExitStack() as stack:
            registry = LiveRegistry(store, clock, settings.seed, extension=add_ons.extension)
            await _start_serving(stack, settings, listener, registry, clock, add_ons)

            async def open_store() -> None:
                await registry.open()  # this may wait for another server to leave; /readyz says 503 meanwhile
                on_ready()

            clock.spawn(open_store())
            if error := await ended:
                raise error
    except StoreError as error:
        raise RunError(str(error)) from None
    finally:
        clock.close()
        await store.close()


async def _start_serving(
    stack: AsyncExitStack,
    settings: ServerSettings,
    listener: socket.socket,
    registry: LiveRegistry,
    clock: RealClock,
    add_ons: AddOns,
) -> None:
    """Serve until `stack` is closed. With fronts, this process listens for them alone, and the recorder runs apart."""
    apart = RecorderProcess(clock, settings.add_ons) if settings.fronts else None
    measuring: Measuring = apart or Measurements(registry.cache, clock, add_ons)
    registry.read_out_from(measuring, add_ons)
    results = ResultRoutes(registry, clock, measuring, add_ons, Path(settings.journal) if settings.journal else None)
    impairment = Impairment(registry, settings.speed, partial(impair_store, registry))

    async def metrics() -> list[Metric]:
        return [*await measuring.ask(Measurements.metrics), *stored_metrics(registry)]

    parts = results, impairment, NodeRoutes(registry), DashboardRoutes(registry, results, measuring)
    routes = {route: handler for part in parts for route, handler in part.routes().items()}
    more = routes, impairment.middleware, metrics
    if apart is None:
        tls, token = server_side(Path(settings.credentials)) if settings.credentials else (None, None)
        await stack.enter_async_context(serving(registry, clock, listener, *more, tls=tls, token=token))
        return
    apart.on_loss = partial(results.recover, "The recorder was killed.")
    stack.push_async_callback(apart.close)
    inner, token, takes = stack.enter_context(ports.listen(0)), secrets.token_urlsafe(), impairment.spares_outsiders
    await stack.enter_async_context(serving(registry, clock, inner, *more, token=token, takes_standard_calls=takes))
    writer = Endpoint(ports.url_of(inner), token)
    await stack.enter_async_context(running_fronts(settings.fronts, writer, listener, settings.credentials, clock))
    stack.callback(registry.cache.disconnect_all)  # a front waits for its watches to end


def _store(settings: ServerSettings, clock: RealClock, add_ons: AddOns) -> Store:
    if settings.etcd is None:
        return MemoryStore()
    from apiserver.storage.etcd import COMPACT_SECONDS, EtcdStore, ScratchEtcdStore  # gRPC is slow to import

    journal = Path(settings.journal)
    restarted = bool(settings.journal) and Journal(journal).heading() is not None
    make = partial(ScratchEtcdStore, run=journal.name) if settings.scratch else EtcdStore
    return make(
        settings.etcd,
        say=partial(print, file=sys.stderr, flush=True),
        on_takeover=clock.fail,
        patient=restarted,
        migrations=[
            complete_replication_controllers,
            complete_device_objects,
            drop_invalid_pod_claims,
            *add_ons.migrations,
        ],
        compact_seconds=COMPACT_SECONDS if settings.compact else None,
        tls=settings.etcd_tls,
        check=partial(check_stored, extension=add_ons.extension),
        max_operations=settings.max_operations,
    )


def command(settings: ServerSettings, listener: socket.socket) -> list[str]:
    """Return the command that runs `serve` in a child process, on a socket that the child inherits."""
    return [sys.executable, "-P", "-m", __spec__.name, json.encode(settings).decode(), str(listener.fileno())]


if __name__ == "__main__":
    try:
        inherited = socket.socket(fileno=int(sys.argv[2]))
        uvloop.run(serve(json.decode(sys.argv[1], type=ServerSettings), inherited, lambda: None))
    except RunError as failure:
        sys.exit(str(failure))
