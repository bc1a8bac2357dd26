"""What runs inside a Ray actor's process. Import this module only inside `ray_cluster`."""

import logging
import os
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any, NamedTuple

import ray

from apiserver.client.context import LOG
from apiserver.model.pid_namespace import machine
from emulator.runtime.ray.host import Host
from emulator.runtime.system.children import die_with_parent


class Place(NamedTuple):
    """Where an actor's process runs."""

    pid: int
    machine: str
    ray_node: str


class HostActor(Host):
    """The Host inside a Ray actor's process. It keeps its component's log until the command's process fetches it."""

    def __init__(self) -> None:
        super().__init__()
        self._records: SimpleQueue[logging.LogRecord] = SimpleQueue()
        LOG.addHandler(QueueHandler(self._records))
        LOG.propagate = False

    async def set_verbose(self, verbose: bool) -> None:
        LOG.setLevel(logging.INFO if verbose else logging.WARNING)

    async def take_log(self) -> list[str]:
        """Return the lines that have been logged since the last call."""
        return [self._records.get().getMessage() for _ in range(self._records.qsize())]

    async def locate(self) -> Place:
        return Place(os.getpid(), machine(), ray.get_runtime_context().get_node_id())

    async def signal_itself(self, number: int) -> None:
        os.kill(os.getpid(), number)

    async def tie_to_parent(self) -> None:
        """Make this process die with its parent. A paused actor could not notice by itself that Ray has gone."""
        die_with_parent()


# If actors asked for CPUs, those beyond the number of cores would never start.
# Ray places an actor that asks for no resource at random, whatever its soft affinity, so each asks for one byte.
RemoteHost: Any = ray.remote(num_cpus=0, memory=1, max_restarts=-1)(HostActor)
