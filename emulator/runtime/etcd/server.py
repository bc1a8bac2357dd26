"""Chooses the store, and starts an etcd if that is the choice."""

import re
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError
from apiserver.storage.endpoints import DEFAULT_MAX_OPERATIONS, NO_TLS_FILES, TlsFiles, parse_endpoints
from emulator.runtime.etcd.tls import checked_tls_files
from emulator.runtime.options import LiveOptions
from emulator.runtime.system.children import Child, running
from emulator.spec.process_names import ETCD

_START_SECONDS = 30
# With this limit, most groups of writes need one disk sync. A higher one costs memory, because etcd keeps its last
# 5,000 transactions there.
_MAX_OPERATIONS = 256
# etcd 3.4 takes a socket only under a name of the form HOST:PORT, in its working directory.
_CLIENT_SOCKET, _PEER_SOCKET = "client:0", "peer:0"
# A socket's path has at most 103 bytes on macOS and 107 on Linux, and this one must also be valid in a URL.
_USABLE_SOCKET_PATH = re.compile(r"[\w./:-]{1,103}", re.ASCII)


class Etcd(NamedTuple):
    """A running etcd, and how the API server is to use it."""

    url: str
    child: Child | None = None  # None if schedlab did not start this etcd
    max_operations: int = DEFAULT_MAX_OPERATIONS
    compact: bool = False
    tls: TlsFiles = NO_TLS_FILES


@contextmanager
def chosen_etcd(options: LiveOptions, folder: Path, say: Callable[[str], None]) -> Iterator[Etcd | None]:
    """Yield the etcd that the options choose, started if need be, or None for the memory store."""
    program = shutil.which("etcd")
    if options.etcd:
        try:
            members = parse_endpoints(options.etcd)
        except ValueError as error:
            raise InputError(f"--etcd: {error}") from None
        tls = checked_tls_files(options, members)
        say(f"Store: etcd at {options.etcd}")
        yield Etcd(options.etcd, compact=options.etcd_compact, tls=tls)
    elif options.store == "memory":
        say("Store: memory")
        yield None
    elif program:
        with local_etcd(program, folder) as etcd:
            say(f"Store: etcd, started at {etcd.url}")
            yield etcd
    elif options.store == "etcd" or (folder / "etcd").exists():
        raise RunError("there is no etcd on PATH. Install it, give --etcd URL, or use --store memory")
    else:
        say("Store: memory, as there is no etcd on PATH")
        yield None


@contextmanager
def local_etcd(program: str, folder: Path) -> Iterator[Etcd]:
    """Run an etcd for the length of the block.

    The etcd opens no port. Its two Unix sockets are in its data directory, which only this user can enter.
    """
    data = (folder / "etcd").absolute()
    try:
        data.mkdir(0o700, exist_ok=True)
        data.chmod(0o700)
    except OSError as error:
        raise RunError(f"cannot use {data} for etcd's data: {error.strerror}") from None
    client, peer = f"unix://{_CLIENT_SOCKET}", f"unix://{_PEER_SOCKET}"
    flags = {
        "name": "schedlab",
        "data-dir": data,
        "listen-client-urls": client,
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"schedlab={peer}",
        "enable-grpc-gateway": "false",
        "snapshot-count": 1000,  # by default etcd keeps 100,000 transactions in memory, and ours are large
        "max-txn-ops": _MAX_OPERATIONS,
        "heartbeat-interval": 20,  # a lone member waits out one election before it serves
        "election-timeout": 200,
    }
    command = [str(Path(shutil.which(program) or program).absolute()), *(f"--{k}={v}" for k, v in flags.items())]
    with _usable_path(data / _CLIENT_SOCKET) as path:
        log, answers = folder / "logs" / "etcd.log", partial(_is_healthy, path)
        sockets = data / _CLIENT_SOCKET, data / _PEER_SOCKET
        with running(Child(ETCD, command, log, answers=answers, cwd=data, sockets=sockets)) as child:
            _await_health(child)
            yield Etcd(f"unix://{path}", child, _MAX_OPERATIONS, compact=True)


@contextmanager
def _usable_path(socket_path: Path) -> Iterator[Path]:
    """Yield the socket's own path if a client can use it, or else a short link to the socket.

    The link is not under TMPDIR, which may be too long as well.
    """
    if _USABLE_SOCKET_PATH.fullmatch(str(socket_path)):
        yield socket_path
        return
    with tempfile.TemporaryDirectory(prefix="schedlab-etcd-", dir="/tmp") as folder:
        (link := Path(folder, socket_path.name)).symlink_to(socket_path)
        yield link


def _await_health(child: Child) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not child.answers():
        if failure := child.failure():
            raise RunError(failure)
        if time.monotonic() > deadline:
            raise RunError(f"etcd did not answer within {_START_SECONDS} s")
        time.sleep(0.05)


def etcd_get(url: str, path: str) -> bytes:
    """Return the body of a GET of `path` from an etcd that `local_etcd` started. Raises OSError or HTTPException."""
    with closing(HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(2)
        connection.sock.connect(url.removeprefix("unix://"))
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != HTTPStatus.OK:
            raise HTTPException(f"etcd answered {response.status}")
        return response.read()


def _is_healthy(path: Path) -> bool:
    """Return whether etcd serves clients, as it does once it has a leader.

    /health would also fail while etcd is full.
    """
    with suppress(OSError, HTTPException):
        return bool(etcd_get(f"unix://{path}", "/version"))
    return False
