"""The cluster that KUBECONFIG names, for requests that Locust does not count."""

import json
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.kubeconfig import endpoint_in

_TIMEOUT_SECONDS = 60


class RequestError(Exception):
    """The cluster refused a request, or did not answer."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code  # None: no answer


class Cluster:
    """A blocking client of the cluster under load."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.tls: ssl.SSLContext | None = endpoint.tls()

    def ask(self, method: str, path: str, body: object = None) -> Any:
        with self.open(method, path, body) as response:
            return json.load(response)

    def version(self, path: str) -> str:
        """The resourceVersion from which a watch sees only what is to come."""
        return str(self.ask("GET", f"{path}?limit=1")["metadata"]["resourceVersion"])

    @contextmanager
    def open(self, method: str, path: str, body: object = None) -> Iterator[HTTPResponse]:
        address = urlsplit(self.endpoint.url).netloc
        connection = HTTPSConnection(address, context=self.tls) if self.tls else HTTPConnection(address)
        connection.timeout = _TIMEOUT_SECONDS
        headers = {**self.endpoint.headers, "Content-Type": "application/json"}
        try:
            with closing(connection):
                connection.request(method, path, None if body is None else json.dumps(body), headers)
                with connection.getresponse() as response:
                    if response.status >= 300:
                        asked = f"{method} {path.partition('?')[0]}"
                        raise RequestError(f"{asked}: {response.status} {response.reason}", response.status)
                    yield response
        except (OSError, HTTPException, ValueError) as error:
            raise RequestError(f"no answer from {self.endpoint.url}: {error}") from None


@cache
def cluster() -> Cluster:
    return Cluster(endpoint_in(None))
