"""The settings of a live cluster, and their checks."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from apiserver.model.input.fields import Field, InputError
from emulator.runtime.system.ports import LOOPBACK

STORES = ("etcd", "memory")
RELAYS = ("auto", "always", "never")
MAX_SPEED = 10_000
MAX_PROCESSES = 64  # of one kind

_PATHS = ("state_dir", "server", "etcd_cafile", "etcd_certfile", "etcd_keyfile")
_HOST_NAME = re.compile(r"\w([\w.-]{0,251}\w)?", re.ASCII)


@dataclass(frozen=True)
class LiveOptions:
    """How a live cluster is set up. Each field has the meaning of the command-line option of the same name."""

    port: int = 0  # 0 picks a free port
    state_dir: Path | None = None  # None means a temporary folder
    store: str | None = None  # None means etcd if `etcd` is set or etcd is on PATH, else memory
    etcd: str | None = None  # the URL of a running etcd
    ray_address: str | None = None
    speed: float = 1.0  # emulated seconds per second
    listen: str = LOOPBACK  # an address other than loopback turns on TLS and a token
    advertise: str | None = None  # the name under which other machines reach the API server
    tls: bool = False  # use TLS and a token on loopback too
    server: Path | None = None  # the kubeconfig of an API server that runs already
    etcd_compact: bool = False  # compact the running etcd, and free its space when it is full
    etcd_cafile: Path | None = None  # the CA certificate of the running etcd; None means the system's CAs
    etcd_certfile: Path | None = None  # a client certificate for the running etcd
    etcd_keyfile: Path | None = None
    relays: str = "auto"
    kubelet_actors: int | None = None  # None means by the number of nodes and cores
    fronts: int | None = None  # None means by the number of cores

    def __post_init__(self) -> None:
        # A Python caller may give NumPy's numbers, and paths as text.
        object.__setattr__(self, "port", Field(self.port, "--port").integer(least=-(2**63)))
        object.__setattr__(self, "speed", Field(self.speed, "--speed").read(float))
        object.__setattr__(self, "tls", bool(self.tls))
        for name in _PATHS:
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(path))
        if self.store not in (None, *STORES):
            raise InputError(f"--store: {self.store!r} is neither etcd nor memory")
        if self.store == "memory" and self.etcd:
            raise InputError("--etcd names a store, and so does --store memory. Give one of them")
        if self.relays not in RELAYS:
            raise InputError(f"--relays: {self.relays!r} is not one of {', '.join(RELAYS)}")
        if self.kubelet_actors is not None and not 1 <= self.kubelet_actors <= MAX_PROCESSES:
            raise InputError(f"--kubelet-actors: must be from 1 to {MAX_PROCESSES}")
        if not 0 <= (self.fronts or 0) <= MAX_PROCESSES:
            raise InputError(f"--fronts: must be from 0 to {MAX_PROCESSES}")
        if not 0 < self.speed <= MAX_SPEED:
            raise InputError(f"--speed: must be above 0, and at most {MAX_SPEED:,}")
        if not 0 <= self.port < 2**16:
            raise InputError(f"--port: {self.port} is not a port")
        if self.listen != "localhost" and not _is_address(self.listen):
            raise InputError(f"--listen: {self.listen!r} is not an IP address, such as 127.0.0.1 or 0.0.0.0")
        if self.advertise is not None and not (_is_address(self.advertise) or _HOST_NAME.fullmatch(self.advertise)):
            raise InputError(f"--advertise: {self.advertise!r} is neither a host name nor an IP address")
        if self.ray_address is not None:
            split_ray_address(self.ray_address)
        for name in ("etcd_compact", "etcd_cafile", "etcd_certfile", "etcd_keyfile"):
            if getattr(self, name) and not self.etcd:
                raise InputError(f"--{name.replace('_', '-')} is for an etcd of your own. Name it with --etcd URL")
        if bool(self.etcd_certfile) != bool(self.etcd_keyfile):
            raise InputError("--etcd-certfile and --etcd-keyfile go together. Give both")
        for name in ("port", "store", "etcd", "speed", "listen", "advertise", "tls", "fronts"):
            if self.server and getattr(self, name) != getattr(LiveOptions, name):
                raise InputError(f"--{name} is a setting of the API server, and with --server none is started")


def split_ray_address(address: str) -> tuple[str, int]:
    """Return the host and the port of a Ray head's address. Raises InputError."""
    host, _, port = address.rpartition(":")
    host = host.removeprefix("[").removesuffix("]")
    if not ((_is_address(host) or _HOST_NAME.fullmatch(host)) and port.isdecimal() and 0 < int(port[:6]) < 2**16):
        raise InputError(f"--ray-address: {address!r} is not the HOST:PORT of a Ray head, such as 127.0.0.1:6379")
    return host, int(port)


def _is_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True
