"""The commands `schedlab ray-head` and `schedlab ray-worker`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Cpus = Annotated[
    int | None, Option("--cpus", min=0, help="How many runs of a sweep this node takes at once. Default: its cores.")
]
Folder = Annotated[
    Path | None,
    Option("--state-dir", metavar="DIR", help="The node's folder. It holds a file `ready` while the node is up."),
]


def ray_head(
    listen: Annotated[
        str, Option("--listen", metavar="IP", help="The head's address. 0.0.0.0 lets other machines join.")
    ] = "127.0.0.1",
    port: Annotated[int, Option("--port", help="The head's port. 0 picks a free port.")] = 6379,
    cpus: Cpus = None,
    given_folder: Folder = None,
) -> None:
    """Run a Ray head until Ctrl-C or SIGTERM. Other commands use it with --ray-address."""
    from emulator.runtime.options import LiveOptions
    from emulator.runtime.ray import cluster
    from emulator.runtime.system.state_dir import state_dir
    from emulator.runtime.system.state_files import READY, remove_ready_file

    options = LiveOptions(port=port, listen=listen)
    with state_dir(given_folder) as folder:
        remove_ready_file(folder)
        with cluster.ray_head(folder, options.listen, options.port, cpus) as node:
            _keep_up(node, folder / READY, f"Up: a Ray head at {node.address}")


def ray_worker(
    address: Annotated[str, Argument(metavar="HOST:PORT", help="The Ray head to join.")],
    cpus: Cpus = None,
    given_folder: Folder = None,
) -> None:
    """Run a Ray worker until Ctrl-C or SIGTERM."""
    from emulator.runtime.ray import cluster
    from emulator.runtime.system.state_dir import state_dir
    from emulator.runtime.system.state_files import READY, remove_ready_file

    with state_dir(given_folder) as folder:
        remove_ready_file(folder)
        with cluster.ray_worker(folder, address, cpus) as node:
            _keep_up(node, folder / READY, f"Up: a Ray worker of {node.address}")


def _keep_up(node: Any, ready: Path, news: str) -> None:
    """Announce the node, and wait for Ctrl-C or SIGTERM. Raises RunError if the node fails."""
    from emulator.cli.output import console
    from emulator.runtime.access.secret_files import write_secret
    from emulator.runtime.ray.cluster import watch_over

    try:
        with suppress(KeyboardInterrupt):
            write_secret(ready, f"{node.address}\n")
            console.say(f"{news}. Ctrl-C stops it.")
            watch_over(node)
    finally:
        ready.unlink(missing_ok=True)
