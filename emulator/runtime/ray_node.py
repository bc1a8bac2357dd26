"""One Ray node with no more processes than actors need. Import this only inside Ray's environment.

Ray's Node class is used as `ray.cluster_utils` uses it: `ray start` has no workers on loopback, and neither it nor
`ray.init` can leave out the autoscaler, the log monitor and the dashboard, which are a Python process each.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray._private import worker
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.services import canonicalize_bootstrap_address, get_node_ip_address
from ray._raylet import GcsClient

from emulator.runtime.reaper import descendants, reaper

_OBJECT_STORE_BYTES = 80 * 2**20  # about the least that Ray takes; nothing large goes through it
_ANSWER_SECONDS = 20


class LeanNode(Node):
    def start_api_server(self, **_: Any) -> None:
        """Without a dashboard, all that this process would do is gather usage statistics."""


@contextmanager
def ray_node(join: str | None = None, port: int = 0, cpus: int | None = None, ip: str | None = None) -> Iterator[Any]:
    """A head on `port`, or a worker of the head at `join`."""
    head = canonicalize_bootstrap_address(join) if join else None
    # Ray's sockets live in its temporary folder, and a socket's path is limited to 107 bytes.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    with reaper() as janitor, tempfile.TemporaryDirectory(None, "ray-", parent, ignore_cleanup_errors=True) as scratch:
        janitor.adopt(folders=[scratch])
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
            include_log_monitor=False,
            no_monitor=True,
        )
        node = LeanNode(settings, head=head is None, shutdown_at_exit=False, spawn_reaper=True)
        try:
            janitor.adopt(descendants(node.all_processes["raylet"][0].process.pid))  # its agents would outlive it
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
