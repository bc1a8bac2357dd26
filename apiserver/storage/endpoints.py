"""The addresses of an etcd cluster's members, as `--etcd` takes them."""

from urllib.parse import urlsplit

DEFAULT_MAX_OPERATIONS = 128  # in a transaction, unless etcd was given --max-txn-ops

_DEFAULT_PORT = 2379


def parse_endpoints(text: str) -> list[tuple[str, int]]:
    """URLs or HOST:PORT, with commas between. Raises ValueError."""
    return [_parse(url.strip()) for url in text.split(",")]


def _parse(url: str) -> tuple[str, int]:
    try:
        address = urlsplit(url if "//" in url else f"http://{url}")
        host, port = address.hostname, address.port or _DEFAULT_PORT
    except ValueError:
        host = None
    if not host or address.scheme not in ("http", "https"):
        raise ValueError(f"{url!r} is not an endpoint, such as http://127.0.0.1:2379")
    if address.scheme == "https":
        raise ValueError(f"{url!r}: TLS to etcd is not supported")
    return f"[{host}]" if ":" in host else host, port
