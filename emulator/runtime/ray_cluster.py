"""Starts Ray so that it talks to nobody but this machine. Nothing else may start it."""

import logging
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from emulator.runtime.children import import_path
from emulator.runtime.errors import RunError

_OBJECT_STORE_BYTES = 80 * 2**20  # about the least that Ray takes; nothing large goes through it


def ray_environment(home: Path, loopback: bool = True) -> dict[str, str]:
    """Without the bootstrap file in HOME, Ray probes cloud metadata addresses, usage statistics or not."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = {"HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0"}
    return environment | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if loopback else environment


@contextmanager
def ray_cluster(folder: Path, address: str | None = None) -> Iterator[None]:
    """A cluster of its own, or the one at `address`. Import Ray only inside this."""
    with ExitStack() as stack:
        environment = ray_environment(
            folder / "ray", loopback=address is None or address.startswith(("127.", "localhost"))
        )
        if address is not None:  # nothing is started here, and that cluster's token is in the real HOME
            del environment["HOME"]
        else:
            environment["PYTHONPATH"] = import_path()
        stack.enter_context(_environment(environment))
        import ray

        if address is None and ray._private.ray_constants.ENABLE_RAY_CLUSTER:
            raise RunError("Ray was imported before schedlab could keep it on loopback. Do not import it first")
        stack.callback(signal.signal, signal.SIGTERM, on_sigterm := signal.getsignal(signal.SIGTERM))
        # Ray's sockets live in its temporary folder, and a socket's path is limited to 107 bytes.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
        )
        stack.callback(ray.shutdown)
        quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
        own = {
            "include_dashboard": False,
            "num_gpus": 0,
            "object_store_memory": _OBJECT_STORE_BYTES,
            "_temp_dir": scratch,
        }
        if address in ("", "local"):
            raise RunError("--ray-address: give the HOST:PORT of a running Ray cluster, or leave it out")
        try:
            ray.init(address=address or "local", **quiet, **({} if address else own))  # type: ignore[arg-type]
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise RunError(f"cannot use Ray at {address or 'this machine'}: {str(error).splitlines()[0]}") from None
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put in its own
        yield


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
