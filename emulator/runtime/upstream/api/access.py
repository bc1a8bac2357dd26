"""Where a Kubernetes API server is, and how a client proves who it is."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class ClusterAccess:
    """A cluster's address and credentials.

    `authorization` returns the value of the Authorization header, and may block. Called with True, it renews the
    credentials first.
    """

    url: str
    tls: ssl.SSLContext | None  # None for plain HTTP
    authorization: Callable[[bool], str]
    server_name: str | None = None  # the name that the certificate must have, if that is not the URL's host
    proxy: str | None = None
