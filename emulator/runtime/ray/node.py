"""Ray nodes with no more processes than actors need. Import this only inside Ray's environment.

A command's own cluster comes from `ray.init`. Heads and workers for others to join use Ray's Node class, as
`ray.cluster_utils` does, since `ray start` refuses to add a worker on loopback.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import worker
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.services import canonicalize_bootstrap_address, get_node_ip_address
from ray._raylet import GcsClient  # type: ignore[attr-defined]

from emulator.runtime.ray.start import cause_in
from emulator.runtime.system.reaper import Reaper, descendants, reaper

_OBJECT_STORE_BYTES = 80 * 2**20  # about the least that Ray takes; nothing large goes through it
_ANSWER_SECONDS = 20


class LeanNode(Node):
    """A node without the processes that serve a dashboard, an autoscaler or a driver's log."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        """If it does not come up, the processes that did are ended, and the error says what their logs say."""
        self.all_processes = {}
        try:
            super().__init__(*arguments, **options)
        except BaseException as error:
            cause = self._cause_of_death()
            with reaper() as janitor:
                pids = [each.process.pid for group in self.all_processes.values() for each in group]
                janitor.adopt([*pids, *(child for pid in pids for child in descendants(pid))])
            if cause and isinstance(error, Exception):
                raise RuntimeError(cause) from error
            raise

    def _cause_of_death(self) -> str:
        for name, (first, *_) in self.all_processes.items():
            if (code := first.process.poll()) is not None:
                logs = sorted(Path(self.get_logs_dir_path()).glob(f"{name}.*"))  # type: ignore[no-untyped-call]
                cause = cause_in("\n".join(log.read_text(errors="replace") for log in logs))
                return f"its {name} process ended with code {code}{cause and f': {cause}'}"
        return ""

    def start_api_server(self, **_: Any) -> None:
        """Without a dashboard, all that this process would do is gather usage statistics."""

    def start_monitor(self) -> None:
        """It serves the autoscaler."""

    def start_log_monitor(self) -> None:
        """It forwards the workers' output, which no driver asks for."""


@contextmanager
def local_cluster(driver_settings: dict[str, Any]) -> Iterator[None]:
    with _scratch_folder() as (janitor, scratch):
        try:
            with _lean_nodes():
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_gpus=0,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _temp_dir=scratch,
                    **driver_settings,
                )
            _adopt_agents(janitor, worker._global_node)
            yield
        finally:
            ray.shutdown()


@contextmanager
def ray_node(join: str | None = None, port: int = 0, cpus: int | None = None, ip: str | None = None) -> Iterator[Any]:
    """A head on `port`, or a worker of the head at `join`."""
    head = canonicalize_bootstrap_address(join) if join else None
    with _scratch_folder() as (janitor, scratch):
        settings = RayParams(
            gcs_address=head,
            gcs_server_port=port or None,
            node_ip_address=ip or get_node_ip_address(head),  # type: ignore[no-untyped-call]
            node_manager_port=0,
            num_cpus=cpus,
            num_gpus=0,
            object_store_memory=_OBJECT_STORE_BYTES,
            temp_dir=scratch,
            include_dashboard=False,
        )
        node = LeanNode(settings, head=head is None, shutdown_at_exit=False, spawn_reaper=True)
        try:
            _adopt_agents(janitor, node)
            yield node
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)


@contextmanager
def notices_kept_in(log: Path) -> Iterator[None]:
    """Ray tells of each dead worker on standard output, which is for results, and has no setting for that."""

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
    """The temporary folder of a node of that cluster which runs on this machine, if there is one."""
    nodes = GcsClient(address=canonicalize_bootstrap_address(address)).get_all_node_info(timeout=_ANSWER_SECONDS)
    local = [node for node in nodes.values() if node.state == node.ALIVE and Path(node.raylet_socket_name).exists()]
    return local[0].temp_dir if local else None


@contextmanager
def _lean_nodes() -> Iterator[None]:
    """`ray.init` has no settings for what LeanNode leaves out, which would take seconds to start and 60 MB each."""
    nodes: Any = ray._private.node
    nodes.Node = LeanNode
    try:
        yield
    finally:
        nodes.Node = Node


@contextmanager
def _scratch_folder() -> Iterator[tuple[Reaper, str]]:
    """Ray's sockets live in it, and a socket's path is limited to 107 bytes."""
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    with reaper() as janitor, tempfile.TemporaryDirectory(None, "ray-", parent, ignore_cleanup_errors=True) as scratch:
        janitor.adopt(folders=[scratch])
        yield janitor, scratch


def _adopt_agents(janitor: Reaper, node: Any) -> None:
    """They would outlive a raylet that is killed."""
    janitor.adopt(descendants(node.all_processes["raylet"][0].process.pid))
