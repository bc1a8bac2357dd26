"""How an etcd cluster is reached: its members' addresses, as `--etcd` takes them, and the files for TLS."""

from typing import NamedTuple
from urllib.parse import urlsplit

from apiserver.model.values.addresses import host_and_port

DEFAULT_MAX_OPERATIONS = 128  # in a transaction, unless etcd was given --max-txn-ops

_DEFAULT_PORT = 2379


class Member(NamedTuple):
    """Where one member of an etcd cluster serves clients."""

    scheme: str  # http, https or unix
    address: str  # HOST:PORT, or the path of a socket

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.address}"


class TlsFiles(NamedTuple):
    """Paths of PEM files for https:// members. An empty one is not used."""

    cafile: str = ""
    certfile: str = ""
    keyfile: str = ""


NO_TLS_FILES = TlsFiles()


def parse_endpoints(text: str) -> list[Member]:
    """Parse a comma-separated list of URLs or HOST:PORT. Raises ValueError."""
    return [_parse(url.strip()) for url in text.split(",")]


def _parse(url: str) -> Member:
    scheme, _, path = url.partition("://")
    if scheme == "unix" and path:
        return Member(scheme, path)
    try:
        address = urlsplit(url if "//" in url else f"http://{url}")
        host, port = address.hostname, address.port or _DEFAULT_PORT
    except ValueError:
        host = None
    if not host or address.scheme not in ("http", "https"):
        raise ValueError(f"{url!r} is not an endpoint, such as http://127.0.0.1:2379")
    return Member(address.scheme, host_and_port(host, port))
