"""Starts Ray nodes with only the processes that actors need. Import this module only inside Ray's environment.

A command's own cluster comes from `ray.init`. Heads and workers for others to join use Ray's private Node class. Of
the public ways, `ray.cluster_utils` cannot join another process's head, and `ray start` adds a worker only without the
setting that keeps Ray from connecting to a public name server.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray._private import worker
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._raylet import GcsClient  # type: ignore[attr-defined]

from emulator.runtime.ray.start import cause_in
from emulator.runtime.system.reaper import Reaper, descendants, reaper

_OBJECT_STORE_BYTES = 80 * 2**20  # about the least that Ray takes; nothing large goes through it
_ANSWER_SECONDS = 20


class LeanNode(Node):
    """A node without the processes that serve a dashboard, an autoscaler or a driver's log."""

    def __init__(self, node_reaper: Reaper, *arguments: Any, **options: Any) -> None:
        """Start the node, and have the reaper end the raylet's agents, which would outlive a raylet that is killed.

        If that fails, end the processes that did start, and raise an error that quotes their logs.
        """
        self.all_processes = {}
        try:
            super().__init__(*arguments, **options)
        except BaseException as error:
            cause = self._cause_of_death()
            with reaper() as at_once:
                pids = [each.process.pid for group in self.all_processes.values() for each in group]
                at_once.adopt([*pids, *(child for pid in pids for child in descendants(pid))])
            if cause and isinstance(error, Exception):
                raise RuntimeError(cause) from error
            raise
        node_reaper.adopt(descendants(self.all_processes["raylet"][0].process.pid))

    def _cause_of_death(self) -> str:
        for name, (first, *_) in self.all_processes.items():
            if (code := first.process.poll()) is not None:
                logs = sorted(Path(self.get_logs_dir_path()).glob(f"{name}.*"))  # type: ignore[no-untyped-call]
                cause = cause_in("\n".join(log.read_text(errors="replace") for log in logs))
                return f"its {name} process ended with code {code}{cause and f': {cause}'}"
        return ""

    def start_api_server(self, **_: Any) -> None:
        """Start nothing. Without a dashboard, this process would only gather usage statistics."""

    def start_monitor(self) -> None:
        """Start nothing. The monitor serves only Ray's autoscaler."""

    def start_log_monitor(self) -> None:
        """Start nothing. The log monitor forwards the workers' output, which no driver asks for."""


@contextmanager
def local_cluster(driver_settings: dict[str, Any]) -> Iterator[None]:
    """Run a Ray cluster of one node on loopback, with this process as its driver."""
    with _scratch_folder() as (node_reaper, scratch):
        try:
            with _lean_nodes(node_reaper):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_gpus=0,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _temp_dir=scratch,
                    **driver_settings,
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def ray_node(
    ip: str, head: str | None = None, port: int = 0, cpus: int | None = None, memory: int | None = None
) -> Iterator[Any]:
    """Run a node with the address `ip`: a worker of the head at IP:PORT, or else a head on `port`.

    `cpus` and `memory` are what the node offers to tasks and actors. By default it offers what the machine has.
    """
    with _scratch_folder() as (node_reaper, scratch):
        settings = RayParams(
            gcs_address=head,
            gcs_server_port=port or None,
            node_ip_address=ip,
            node_manager_port=0,
            num_cpus=cpus,
            num_gpus=0,
            memory=memory,
            object_store_memory=_OBJECT_STORE_BYTES,
            temp_dir=scratch,
            include_dashboard=False,
        )
        node = LeanNode(node_reaper, settings, head=head is None, shutdown_at_exit=False, spawn_reaper=True)
        try:
            yield node
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)


@contextmanager
def notices_kept_in(log: Path) -> Iterator[None]:
    """Send Ray's notices of dead workers to `log`.

    Ray has no setting for that, and would print them on standard output, which is for results.
    """

    def keep(notice: dict[str, Any], **_: object) -> None:
        log.parent.mkdir(exist_ok=True)
        with log.open("a") as file:
            print(*notice["lines"], sep="\n", file=file)

    printing, worker.print_to_stdstream = worker.print_to_stdstream, keep  # type: ignore[assignment]
    try:
        yield
    finally:
        worker.print_to_stdstream = printing


def local_node_folder(address: str) -> str | None:
    """Return the temporary folder of one of the cluster's nodes on this machine, or None if no node runs here."""
    nodes = GcsClient(address=address).get_all_node_info(timeout=_ANSWER_SECONDS)
    local = [node for node in nodes.values() if node.state == node.ALIVE and Path(node.raylet_socket_name).exists()]
    return local[0].temp_dir if local else None


@contextmanager
def _lean_nodes(node_reaper: Reaper) -> Iterator[None]:
    """Make `ray.init` build a LeanNode.

    Ray has no settings for the processes that a LeanNode leaves out, which would take seconds to start and 60 MB each.
    """
    nodes: Any = ray._private.node
    nodes.Node = partial(LeanNode, node_reaper)
    try:
        yield
    finally:
        nodes.Node = Node


@contextmanager
def _scratch_folder() -> Iterator[tuple[Reaper, str]]:
    """Make a temporary folder with a short path for Ray. A socket's path is limited to 107 bytes."""
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    with (
        reaper() as node_reaper,
        tempfile.TemporaryDirectory(None, "ray-", parent, ignore_cleanup_errors=True) as scratch,
    ):
        node_reaper.adopt(folders=[scratch])
        yield node_reaper, scratch
