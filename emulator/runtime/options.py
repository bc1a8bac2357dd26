"""How a live cluster is set up."""

from dataclasses import dataclass
from pathlib import Path

from apiserver.model.fields import InputError

STORES = ("etcd", "memory")
MAX_SPEED = 10_000


@dataclass(frozen=True)
class LiveOptions:
    port: int = 0  # 0: any free one
    state_dir: Path | None = None  # None: a temporary folder
    store: str | None = None  # None: etcd if one is given or on PATH, else memory
    etcd: str | None = None  # the URL of a running etcd
    ray_address: str | None = None
    speed: float = 1.0  # emulated seconds per second

    def __post_init__(self) -> None:
        if self.store not in (None, *STORES):
            raise InputError(f"--store: {self.store!r} is neither etcd nor memory")
        if self.store == "memory" and self.etcd:
            raise InputError("--etcd names a store, and so does --store memory. Give one of them")
        if not 0 < self.speed <= MAX_SPEED:
            raise InputError(f"--speed: must be above 0, and at most {MAX_SPEED:,}")
        if not 0 <= self.port < 2**16:
            raise InputError(f"--port: {self.port} is not a port")
