"""Starts Ray in such a way that it contacts nothing but its own nodes. No other module may start Ray."""

import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from apiserver.model.run_errors import RunError
from apiserver.model.values.addresses import host_and_port, is_loopback
from emulator.runtime.access.secret_files import token_in
from emulator.runtime.options import split_ray_address
from emulator.runtime.ray.start import one_line, output_kept_in
from emulator.runtime.system import ports
from emulator.runtime.system.children import import_path
from emulator.runtime.system.interfaces import outer_address

_TOKEN, _TOKEN_PATH = "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"
_CONNECT_SECONDS = 5
_POLL_SECONDS = 1
# A head gives a silent node's actors to others after a minute. TCP's back-off can make it hear nothing for twice as
# long as a cut lasts.
_CUT_OFF_SECONDS = 20
_TUNING = {
    "RAY_worker_niceness": "0",  # at Ray's default of 15, actors starve beside other work and their timers run late
    "RAY_enable_worker_prestart": "0",  # otherwise Ray starts an idle Python process for each core
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",  # otherwise the head keeps a record of each call to an actor
}


class _Route(NamedTuple):
    """The way from this machine to a Ray head."""

    own_ip: str
    head: str  # IP:PORT


def ray_environment(home: Path) -> dict[str, str]:
    """Return the environment variables for Ray, and write its bootstrap file into `home`.

    Without that file in HOME, Ray probes cloud metadata addresses even when usage statistics are off. Without the
    cluster setting, each of its processes looks for its own address by connecting a socket to a public name server.
    With it they take loopback, unless their node was given an address.
    """
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {"HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", **_TUNING}


@contextmanager
def ray_cluster(folder: Path, address: str | None = None) -> Iterator[None]:
    """Start a Ray cluster for this command, or join the one at `address`. Import Ray only inside this block."""
    with ExitStack() as stack:
        if address is None:
            failure, route, token = "cannot start Ray", None, _token_made_in(folder / "ray")
        else:
            failure, route, token = f"cannot use Ray at {address}", _route_to(address), _token_of_user()
        stack.enter_context(_prepared(folder, route.own_ip if route else ports.LOOPBACK, token, failure))
        import ray

        from emulator.runtime.ray import node

        stack.enter_context(node.notices_kept_in(folder / "logs" / "ray.log"))
        settings: dict[str, Any] = {
            "job_config": ray.job_config.JobConfig(_py_driver_sys_path=_own_import_path()),
            "logging_level": logging.ERROR,
            "log_to_driver": False,
        }
        on_sigterm = signal.getsignal(signal.SIGTERM)
        with _starting(folder, failure):
            if route is None:
                _check_loopback()
                stack.enter_context(node.local_cluster(settings))
            else:
                # A driver needs a Ray node on its own machine. A node started only for that offers nothing, so that
                # Ray does not move actors to it when their own node is lost.
                if (scratch := node.local_node_folder(route.head)) is None:
                    scratch = stack.enter_context(node.ray_node(route.own_ip, route.head, cpus=0, memory=0)).temp_dir
                stack.callback(ray.shutdown)
                ray.init(address=route.head, _temp_dir=scratch, **settings)
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray has installed a handler of its own
        yield


@contextmanager
def ray_head(folder: Path, listen: str, port: int, cpus: int | None) -> Iterator[Any]:
    """Run a Ray head for other nodes to join. The user's Ray token is created if there is none."""
    with ports.listen(port, listen) as probe:
        ip, port = probe.getsockname()[:2]
    if ip in ("0.0.0.0", "::"):
        ip = outer_address()
    with _prepared(folder, ip, _token_of_user(make=True), "cannot start a Ray head"), ExitStack() as stack:
        from emulator.runtime.ray.node import ray_node

        with _starting(folder, "cannot start a Ray head"):
            node = stack.enter_context(ray_node(ip, port=port, cpus=cpus))
        yield node


@contextmanager
def ray_worker(folder: Path, address: str, cpus: int | None) -> Iterator[Any]:
    """Run a Ray node that joins the head at `address`."""
    failure, route = f"cannot join Ray at {address}", _route_to(address)
    with _prepared(folder, route.own_ip, _token_of_user(), failure), ExitStack() as stack:
        from emulator.runtime.ray.node import ray_node

        with _starting(folder, failure):
            node = stack.enter_context(ray_node(route.own_ip, route.head, cpus=cpus))
        yield node


def watch_over(node: Any) -> NoReturn:
    """Raise RunError once one of the node's processes has died, or a worker is cut off from its head.

    Ray would leave such a worker's actors running, and after a repair they would act beside their successors.
    """
    heard = time.monotonic()
    while not (dead := node.dead_processes()):
        time.sleep(_POLL_SECONDS)
        with suppress(RunError):
            if not node.head:
                _route_to(node.address)
            heard = time.monotonic()
        if time.monotonic() - heard > _CUT_OFF_SECONDS:
            raise RunError(f"the Ray head at {node.address} has not answered for {_CUT_OFF_SECONDS} s")
    raise RunError(f"Ray's {dead[0][0]} has stopped")


def own_node_check() -> Callable[[], None]:
    """Return a function that raises RunError if the Ray node of this process has stopped.

    A node stops when it learns that its head has given it up. Ray tells the driver nothing, and its calls never end.
    """
    import ray

    own = ray.get_runtime_context().get_node_id()
    (node,) = (each for each in ray.nodes() if each["NodeID"] == own)  # type: ignore[no-untyped-call]

    def check() -> None:
        try:
            socket.create_connection((node["NodeManagerAddress"], node["NodeManagerPort"]), _CONNECT_SECONDS).close()
        except ConnectionRefusedError:
            raise RunError("the Ray node on this machine has stopped. It may have been cut off from its head") from None
        except OSError:
            pass  # the machine's address may come back with its link

    return check


def other_machines() -> list[str]:
    """Return the host names of the other machines on which actors may be placed."""
    import ray

    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return sorted({node["NodeManagerHostname"] for node in nodes if node["Alive"]} - {socket.gethostname()})


@contextmanager
def _prepared(folder: Path, own_ip: str, token: dict[str, str], failure: str) -> Iterator[None]:
    """Set Ray's environment for the length of the block, and import Ray."""
    with _environment(ray_environment(folder / "ray") | token | {"PYTHONPATH": import_path()}):
        with _starting(folder, failure):
            import ray

            if is_loopback(own_ip) and ray._private.ray_constants.ENABLE_RAY_CLUSTER:
                raise RunError("Ray was imported before schedlab could keep it on loopback. Do not import it first")
            # An earlier cluster in this process may have had another token.
            ray._raylet.AuthenticationTokenLoader.instance().reset_cache()  # type: ignore[attr-defined]
            ray._private.authentication.authentication_token_setup.ensure_token_if_auth_enabled(None, False)
        yield


def _token_made_in(home: Path) -> dict[str, str]:
    """Create the token of a cluster that nobody else joins. Ray would print a notice if it had to create the token."""
    token_in(path := home / ".ray" / "auth_token")
    return {_TOKEN_PATH: str(path)}


def _token_of_user(make: bool = False) -> dict[str, str]:
    """Point Ray to the user's token file, which it would not find under the HOME that it is given."""
    path = Path(os.environ.get(_TOKEN_PATH) or Path.home() / ".ray" / "auth_token")
    if make and not os.environ.get(_TOKEN):
        token_in(path)
    return {_TOKEN_PATH: str(path)} if path.exists() else {}


def _route_to(address: str) -> _Route:
    """Connect to the Ray head, and return the addresses of the connection's two ends.

    Raises RunError if nothing listens at the address, where Ray itself would go on trying for minutes.
    """
    try:
        with socket.create_connection(split_ray_address(address), _CONNECT_SECONDS) as probe:
            ip, port = probe.getpeername()[:2]
            return _Route(probe.getsockname()[0], host_and_port(ip, port))
    except OSError as error:
        raise RunError(f"no Ray head answers at {address}: {str(error.strerror or error).lower()}") from None


def _check_loopback() -> None:
    """Raise OSError if loopback is down. Ray would try to reach its own processes for a quarter of an hour."""
    try:
        with socket.create_server((ports.LOOPBACK, 0)) as server:
            socket.create_connection(server.getsockname(), _CONNECT_SECONDS).close()
    except OSError as error:
        raise OSError(f"the loopback interface does not work: {str(error.strerror or error).lower()}") from None


def _own_import_path() -> list[str]:
    """Return the paths from which other people's Ray workers import this code. They keep their own libraries."""
    entries = [str(Path(__file__).parents[3]), *import_path().split(os.pathsep)]
    return [entry for entry in entries if not entry.startswith((sys.prefix, sys.base_prefix))]


@contextmanager
def _starting(folder: Path, failure: str) -> Iterator[None]:
    """Turn any error in the block into a RunError of one line.

    Ray raises plain Exceptions too, and its import may fail.
    """
    try:
        with output_kept_in(folder / "logs" / "ray.log", failure):
            yield
    except RunError:
        raise
    except Exception as error:
        cause = one_line(str(error)) or type(error).__name__
        if type(error).__name__ == "AuthenticationError":
            way_out = f"Set {_TOKEN_PATH} to the head's token file, or RAY_AUTH_MODE=disabled if it has none"
            cause = f"its token is missing or wrong. {way_out}"
        elif "AF_UNIX path" in cause:
            cause = "the path of RAY_TMPDIR is too long for a socket. Set it to a short one, such as /tmp"
        raise RunError(f"{failure}: {cause}") from None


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
