"""A live session: the state directory, etcd and Ray, on which clusters are started one after another."""

import asyncio
import json
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import uvloop

from apiserver.model.run_errors import RunError
from emulator.runtime.access import kubeconfig
from emulator.runtime.live.api_servers import ApiServers, ForeignServer, own_servers
from emulator.runtime.live.cluster import LiveCluster
from emulator.runtime.options import LiveOptions
from emulator.runtime.ray.cluster import other_machines, ray_cluster
from emulator.runtime.system.reaper import reaper
from emulator.runtime.system.state_dir import state_dir
from emulator.runtime.virtual.run import OnProgress
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

if TYPE_CHECKING:
    from emulator.runtime.ray.actors import Actors

ACTORS_LOG = "logs/actors.json"  # names the process in which each component began, since `ps` shows all actors alike

_WAITS_FOR_ROOM = (
    "note: etcd is full, and the scenario has objects or settings to write. The run starts as soon as there is room. "
    "Reads and deletes are served meanwhile: kubectl --kubeconfig {}"
)


class LiveSession:
    """Starts each cluster on the API servers and actors that the session holds."""

    def __init__(
        self, folder: Path, servers: ApiServers, options: LiveOptions, stack: ExitStack, say: Callable[[str], None]
    ) -> None:
        self.speed, self.access, self.url = servers.speed, servers.access, servers.access.local.url
        self._folder, self._servers, self._ray_address, self._stack = folder, servers, options.ray_address, stack
        self._say, self._options = say, options
        self._outlives_command = bool(
            options.server or options.etcd or (options.state_dir and options.store != "memory")
        )

    def run(self, scenario: Scenario, on_progress: OnProgress) -> Result:
        """Play the scenario to its end on a fresh cluster, whose data is not kept."""

        async def play(cluster: LiveCluster) -> Result:
            async with self._started(cluster, ends_by_itself=True):
                return await cluster.play(on_progress)

        return self._on_a_cluster(scenario, True, play)

    def keep_up(self, scenario: Scenario, on_ready: Callable[[Path], None], on_progress: OnProgress) -> Result:
        """Run a cluster until SIGINT or SIGTERM.

        Its data stays in etcd, and the next start goes on with the scenario.
        """

        async def play(cluster: LiveCluster) -> Result:
            async with self._started(cluster, ends_by_itself=False) as config:
                playing = asyncio.ensure_future(cluster.play(on_progress))
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, playing.cancel)
                on_ready(config)
                await asyncio.wait([playing])
                return await cluster.conclude("signal") if playing.cancelled() else playing.result()

        return self._on_a_cluster(scenario, False, play)

    def _on_a_cluster(
        self, scenario: Scenario, scratch: bool, play: Callable[[LiveCluster], Awaitable[Result]]
    ) -> Result:
        with self._servers.one_for_a_run(scenario, self.speed, scratch) as children:
            actors = self._actors  # Ray starts while the API server does
            endpoint = (self._ray_address and self.access.remote) or self.access.local

            async def make_and_play() -> Result:
                return await play(LiveCluster(scenario, endpoint, self.speed, actors, children))

            return uvloop.run(make_and_play())

    @asynccontextmanager
    async def _started(self, cluster: LiveCluster, ends_by_itself: bool) -> AsyncIterator[Path]:
        """Start the cluster, and yield the path of its kubeconfig.

        If the set-up finds the store full, the kubeconfig is published at once, so that the user can delete objects to
        make room.
        """
        starting = asyncio.ensure_future(cluster.start(ends_by_itself, self._outlives_command and not ends_by_itself))
        full = asyncio.ensure_future(cluster.until_store_is_full())

        async def finish_starting() -> None:
            await starting
            if cluster.restart_note:
                self._say(cluster.restart_note)
            (self._folder / ACTORS_LOG).write_text(json.dumps(self._actors.pids()))

        try:
            await asyncio.wait([starting, full], return_when=asyncio.FIRST_COMPLETED)
            if starting.done():
                await finish_starting()
            with kubeconfig.published(self._folder, self.access) as config:
                if not starting.done():
                    self._say(_WAITS_FOR_ROOM.format(config))
                    await finish_starting()
                yield config
        finally:
            starting.cancel()
            full.cancel()
            await cluster.close()

    @cached_property
    def _actors(self) -> "Actors":
        self._stack.enter_context(ray_cluster(self._folder, self._ray_address))
        if self._ray_address and not self.access.remote and (others := other_machines()):
            raise RunError(f"actors on {others[0]} could not reach the API server on loopback. Give --listen")
        from emulator.runtime.ray.actors import Actors  # Ray may be imported only once its environment is set

        return Actors(self._options)


@contextmanager
def live_session(options: LiveOptions, say: Callable[[str], None]) -> Iterator[LiveSession]:
    """Open a session. Ray starts with the session's first cluster, and everything stops when the block ends."""
    with ExitStack() as stack:
        running_reaper = None if options.state_dir else stack.enter_context(reaper())
        folder = stack.enter_context(state_dir(options.state_dir))
        if running_reaper:
            running_reaper.adopt(folders=[folder])
        servers: ApiServers = (
            ForeignServer(options.server) if options.server else stack.enter_context(own_servers(options, folder, say))
        )
        yield LiveSession(folder, servers, options, stack, say)
