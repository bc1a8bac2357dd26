"""One etcd cluster, reached through one member at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aetcd
import grpc
from aetcd import rpc

from apiserver.storage.endpoints import Member, TlsFiles, parse_endpoints
from apiserver.storage.store import TIMEOUT_SECONDS, StoreError, StoreFullError

ETCD_ERRORS = (aetcd.ClientError, grpc.RpcError)

_NO_SPACE = "database space exceeded"
_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.min_reconnect_backoff_ms": 1000,  # also how long one attempt may take
    "grpc.max_reconnect_backoff_ms": 500,
}


class _Client(aetcd.Client):  # type: ignore[misc]
    """aetcd's client on a channel that is opened here, as aetcd knows neither TLS nor unix sockets."""

    channel: Any

    def __init__(self, member: Member, tls: TlsFiles) -> None:
        super().__init__(timeout=TIMEOUT_SECONDS)
        self._target = f"unix:{member.address}" if member.scheme == "unix" else member.address
        self._credentials = _credentials(tls) if member.scheme == "https" else None

    async def connect(self) -> None:
        if self.channel:
            return
        options = _CHANNEL_OPTIONS.items()
        if self._credentials:
            self.channel = rpc.secure_channel(self._target, self._credentials, options)
        else:
            self.channel = rpc.insecure_channel(self._target, options)
        self.kvstub, self.leasestub = rpc.KVStub(self.channel), rpc.LeaseStub(self.channel)
        self.maintenancestub = rpc.MaintenanceStub(self.channel)


class Connection:
    """The clients of an etcd cluster's members, of which one is in use."""

    def __init__(self, urls: str, tls: TlsFiles) -> None:
        self.urls, self.tls = urls, tls
        self._clients = [_Client(member, tls) for member in parse_endpoints(urls)]
        self._current = 0

    @property
    def members(self) -> int:
        return len(self._clients)

    @contextmanager
    def client(self, member: int | None = None) -> Iterator[Any]:
        """Yield a member's client, and turn its failures into StoreError.

        If the member does not answer, the next call goes to the next member.
        """
        used = self._current if member is None else member
        try:
            yield self._clients[used]
        except ETCD_ERRORS as error:
            cause = (error.details() if isinstance(error, grpc.RpcError) else str(error)) or type(error).__name__
            if _NO_SPACE in cause:
                raise StoreFullError(f"etcd at {self.urls} is full") from error
            if self._current == used:
                self._current = (used + 1) % self.members
            raise StoreError(f"etcd at {self.urls} does not answer: {cause.splitlines()[0]}") from error

    async def close(self) -> None:
        for client in self._clients:
            await client.close()


def _credentials(tls: TlsFiles) -> Any:
    try:
        authority, certificate, key = (Path(path).read_bytes() if path else None for path in tls)
    except OSError as error:
        raise StoreError(f"cannot read {error.filename}: {error.strerror}") from None
    return grpc.ssl_channel_credentials(authority, key, certificate)
