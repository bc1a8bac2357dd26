"""A live session: the state directory, etcd and Ray, on which clusters are started one after another."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from socket import socket

import uvloop

from emulator.measure.result import Result
from emulator.runtime import api_process, kubeconfig, ports
from emulator.runtime.children import Child, running
from emulator.runtime.etcd_server import Etcd, chosen_etcd
from emulator.runtime.live_cluster import LiveCluster
from emulator.runtime.options import LiveOptions
from emulator.runtime.ray_cluster import ray_cluster
from emulator.runtime.state_dir import state_dir
from emulator.runtime.virtual import OnProgress
from emulator.scenario.scenario import Scenario


class LiveSession:
    def __init__(self, speed: float, folder: Path, listener: socket, etcd: Etcd | None) -> None:
        from emulator.runtime.actors import Actors  # only now is Ray's environment in place

        self.speed, self.url = speed, ports.url_of(listener)
        self._folder, self._listener, self._etcd, self._actors = folder, listener, etcd, Actors()

    def run(self, scenario: Scenario, on_progress: OnProgress) -> Result:
        async def play() -> Result:
            async with self._cluster(scenario, ends_by_itself=True) as (cluster, _):
                return await cluster.play(on_progress)

        return uvloop.run(play())

    def keep_up(self, scenario: Scenario, on_ready: Callable[[Path], None], on_progress: OnProgress) -> Result:
        """Until SIGINT or SIGTERM. Its data stays in etcd."""

        async def play() -> Result:
            async with self._cluster(scenario, ends_by_itself=False) as (cluster, config):
                playing = asyncio.ensure_future(cluster.play(on_progress))
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, playing.cancel)
                on_ready(config)
                await asyncio.wait([playing])
                return await cluster.conclude("signal") if playing.cancelled() else playing.result()

        return uvloop.run(play())

    @asynccontextmanager
    async def _cluster(self, scenario: Scenario, ends_by_itself: bool) -> AsyncIterator[tuple[LiveCluster, Path]]:
        etcd, listener = self._etcd, self._listener
        settings = api_process.ServerSettings(
            etcd.url if etcd else None, ends_by_itself, scenario.seed, self.speed, True
        )
        command, log = api_process.command(settings, listener), self._folder / "logs" / "apiserver.log"
        with running(Child("the API server", command, log, [listener.fileno()])) as server:
            children = [etcd.child, server] if etcd and etcd.child else [server]
            cluster = LiveCluster(scenario, self.url, self.speed, self._actors, children)
            try:
                await cluster.start(ends_by_itself)
                with kubeconfig.published(self._folder, self.url) as config:
                    yield cluster, config
            finally:
                await cluster.close()


@contextmanager
def live_session(options: LiveOptions, say: Callable[[str], None]) -> Iterator[LiveSession]:
    with (
        ports.listen(options.port) as listener,
        state_dir(options.state_dir) as folder,
        chosen_etcd(options, folder, say) as etcd,
        ray_cluster(folder, options.ray_address),
    ):
        yield LiveSession(options.speed, folder, listener, etcd)
