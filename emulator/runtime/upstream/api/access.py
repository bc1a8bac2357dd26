"""Where a Kubernetes API server is, and how a client proves who it is."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class ClusterAccess:
    """`authorization` gives the header's value, and may block: with True it gets new credentials first."""

    url: str
    tls: ssl.SSLContext | None  # None for plain HTTP
    authorization: Callable[[bool], str]
    server_name: str | None = None  # that the certificate must have, if not the URL's host
    proxy: str | None = None
