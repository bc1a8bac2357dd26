"""One etcd cluster, reached through one member at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aetcd
import grpc

from apiserver.storage.endpoints import parse_endpoints
from apiserver.storage.store import TIMEOUT_SECONDS, StoreError

ETCD_ERRORS = (aetcd.ClientError, grpc.RpcError)

_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.min_reconnect_backoff_ms": 1000,  # also how long one attempt may take
    "grpc.max_reconnect_backoff_ms": 500,
}


class Connection:
    def __init__(self, urls: str) -> None:
        self.urls = urls
        self._clients = [
            aetcd.Client(host, port, timeout=TIMEOUT_SECONDS, options=_CHANNEL_OPTIONS)
            for host, port in parse_endpoints(urls)
        ]
        self._current = 0

    @property
    def members(self) -> int:
        return len(self._clients)

    @contextmanager
    def client(self) -> Iterator[Any]:
        """A failure becomes a StoreError, and the next call goes to the next member."""
        used = self._current
        try:
            yield self._clients[used]
        except ETCD_ERRORS as error:
            if self._current == used:
                self._current = (used + 1) % self.members
            cause = (error.details() if isinstance(error, grpc.RpcError) else str(error)) or type(error).__name__
            raise StoreError(f"etcd at {self.urls} does not answer: {cause.splitlines()[0]}") from error

    async def close(self) -> None:
        for client in self._clients:
            await client.close()
