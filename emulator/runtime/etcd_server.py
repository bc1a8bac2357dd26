"""Chooses the store, and starts an etcd if that is the choice."""

import shutil
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from apiserver.model.fields import InputError
from apiserver.storage.endpoints import DEFAULT_MAX_OPERATIONS, parse_endpoints
from emulator.chaos.stage import ETCD
from emulator.runtime.children import Child, running
from emulator.runtime.errors import RunError
from emulator.runtime.options import LiveOptions
from emulator.runtime.ports import free_urls

_START_SECONDS = 30
# Most groups of writes then wait for the disk once. No higher: etcd keeps its last 5,000 transactions in memory.
_MAX_OPERATIONS = 256


class Etcd(NamedTuple):
    url: str
    child: Child | None = None  # None: somebody else runs it
    max_operations: int = DEFAULT_MAX_OPERATIONS


@contextmanager
def chosen_etcd(options: LiveOptions, folder: Path, say: Callable[[str], None]) -> Iterator[Etcd | None]:
    """None means the memory store."""
    program = shutil.which("etcd")
    if options.etcd:
        try:
            parse_endpoints(options.etcd)
        except ValueError as error:
            raise InputError(f"--etcd: {error}") from None
        say(f"Store: etcd at {options.etcd}")
        yield Etcd(options.etcd)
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
    client, peer = free_urls(2)
    flags = {
        "name": "schedlab",
        "data-dir": folder / "etcd",
        "listen-client-urls": client,
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"schedlab={peer}",
        "snapshot-count": 1000,  # by default it keeps 100,000 transactions in memory, and ours are large
        "max-txn-ops": _MAX_OPERATIONS,
        "heartbeat-interval": 20,  # a lone member waits out one election before it serves
        "election-timeout": 200,
    }
    command = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
    with running(Child(ETCD, command, folder / "logs" / "etcd.log", answers=partial(_is_healthy, client))) as child:
        _await_health(child)
        yield Etcd(client, child, _MAX_OPERATIONS)


def _await_health(child: Child) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not child.answers():
        if failure := child.failure():
            raise RunError(failure)
        if time.monotonic() > deadline:
            raise RunError(f"etcd did not answer within {_START_SECONDS} s")
        time.sleep(0.05)


def _is_healthy(url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError, HTTPException), direct.open(f"{url}/health", timeout=2):
        return True
    return False
