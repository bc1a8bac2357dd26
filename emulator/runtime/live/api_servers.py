"""Provides the API server for each run of a live session, either by starting one or by using a running one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from socket import socket
from typing import Protocol
from urllib.parse import urlsplit

from msgspec.structs import replace

from apiserver.model.values.addresses import is_loopback
from apiserver.model.wire import framing
from apiserver.storage.endpoints import DEFAULT_MAX_OPERATIONS, NO_TLS_FILES
from emulator.runtime import layout
from emulator.runtime.access.credentials import Access, access_to
from emulator.runtime.access.kubeconfig import endpoint_in
from emulator.runtime.access.remote import ask_cluster
from emulator.runtime.etcd.server import Etcd, chosen_etcd
from emulator.runtime.options import LiveOptions
from emulator.runtime.server.process import ServerSettings, command
from emulator.runtime.system import ports
from emulator.runtime.system.children import Child, running
from emulator.runtime.system.state_dir import journal_folder
from emulator.spec.scenario import Scenario


class ApiServers(Protocol):
    """The source of a live session's API servers."""

    @property
    def access(self) -> Access: ...

    @property
    def speed(self) -> float: ...

    def one_for_a_run(self, scenario: Scenario, speed: float, scratch: bool) -> AbstractContextManager[list[Child]]:
        """Provide an API server for the length of one run.

        The context manager gives the server and etcd processes that the run owns, which may not be serving yet. With
        `scratch`, the run's data is removed from etcd at its end.
        """


@dataclass(frozen=True)
class OwnServers:
    """Starts an API server for each run. All use the same socket, so clients can connect before a server is up."""

    options: LiveOptions
    folder: Path
    listener: socket
    access: Access
    etcd: Etcd | None

    @property
    def speed(self) -> float:
        return self.options.speed

    @property
    def settings(self) -> ServerSettings:
        return ServerSettings(
            etcd=self.etcd.url if self.etcd else None,
            max_operations=self.etcd.max_operations if self.etcd else DEFAULT_MAX_OPERATIONS,
            compact=bool(self.etcd and self.etcd.compact),
            etcd_tls=self.etcd.tls if self.etcd else NO_TLS_FILES,
            speed=self.speed,
            credentials=str(self.access.credentials or ""),
            fronts=layout.fronts(self.options.fronts, layout.own_cores()),
        )

    @contextmanager
    def one_for_a_run(self, scenario: Scenario, speed: float, scratch: bool) -> Iterator[list[Child]]:
        settings = replace(self.settings, speed=speed, scratch=scratch, wait_for_start=True)
        settings = replace(settings, seed=scenario.seed, add_ons=scenario.add_ons)
        log, inherited = self.folder / "logs" / "apiserver.log", [self.listener.fileno()]
        with journal_folder(self.folder) as journal:
            settings = replace(settings, journal=str(journal) if self.etcd else "")
            with running(Child("the API server", command(settings, self.listener), log, inherited)) as server:
                yield [self.etcd.child, server] if self.etcd and self.etcd.child else [server]


class ForeignServer:
    """A running `schedlab apiserver` that this session did not start."""

    def __init__(self, kubeconfig: Path) -> None:
        endpoint = endpoint_in(kubeconfig)
        self.access = Access(endpoint, None if is_loopback(urlsplit(endpoint.url).hostname or "") else endpoint)
        self.speed: float = ask_cluster(kubeconfig, "GET", framing.CLOCK)["speed"]

    def one_for_a_run(self, scenario: Scenario, speed: float, scratch: bool) -> AbstractContextManager[list[Child]]:
        return nullcontext([])


@contextmanager
def own_servers(options: LiveOptions, folder: Path, say: Callable[[str], None]) -> Iterator[OwnServers]:
    """Bind the API server's port and provide its store, for the length of the block."""
    with ports.listen(options.port, options.listen) as listener, chosen_etcd(options, folder, say) as etcd:
        yield OwnServers(options, folder, listener, access_to(listener, options, folder), etcd)
