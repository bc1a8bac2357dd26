"""Chooses the store, and starts an etcd if that is the choice."""

import shutil
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from emulator.runtime.children import Child, running
from emulator.runtime.errors import RunError
from emulator.runtime.options import LiveOptions
from emulator.runtime.ports import free_urls

_START_SECONDS = 30


class Etcd(NamedTuple):
    url: str
    child: Child | None = None  # None: somebody else runs it


@contextmanager
def chosen_etcd(options: LiveOptions, folder: Path, say: Callable[[str], None]) -> Iterator[Etcd | None]:
    """None means the memory store."""
    program = shutil.which("etcd")
    if options.etcd:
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
        "auto-compaction-retention": "1m",  # nothing reads etcd's history: watches are served from memory
        "heartbeat-interval": 20,  # a lone member waits out one election before it serves
        "election-timeout": 200,
    }
    command = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
    with running(Child("etcd", command, folder / "logs" / "etcd.log")) as child:
        _await_health(child, client)
        yield Etcd(client, child)


def _await_health(child: Child, url: str) -> None:
    direct, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        if failure := child.failure():
            raise RunError(failure)
        with suppress(OSError), direct.open(f"{url}/health", timeout=2):
            return
        time.sleep(0.05)
    raise RunError(f"etcd did not answer within {_START_SECONDS} s")
