"""Calls to users' own HTTP servers, such as webhooks. They go only to hosts that the command line allows."""

import os
import socket
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

from msgspec import DecodeError, json

from apiserver.model.values.addresses import is_loopback
from apiserver.model.wire.framing import MAX_BODY_BYTES

if TYPE_CHECKING:
    from http.client import HTTPConnection

ALLOWED_HOSTS_VARIABLE = "SCHEDLAB_ALLOW_HOSTS"  # --allow-host sets it, so that child processes obey too
LOOPBACK = "loopback"


class CallError(Exception):
    """The server gave no usable answer, or was not asked."""


def allowed_hosts() -> list[str]:
    """Return the hosts that may be called, each as HOST, HOST:PORT or `loopback`."""
    return os.environ.get(ALLOWED_HOSTS_VARIABLE, "").replace(",", " ").lower().split() or [LOOPBACK]


def parse_url(url: str) -> SplitResult:
    """Parse an http or https URL that has a host, and no user or fragment. Raises ValueError."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http or https URL with a host")
    if "@" in parts.netloc or parts.fragment:
        raise ValueError("user information and fragments are not permitted in the URL")
    return parts


def why_not_allowed(url: str, allowed: Sequence[str]) -> str | None:
    """Return why the URL's host may not be called, or None if it may.

    Names are compared as written and never resolved, so no DNS answer can pass a host off as loopback.
    """
    parts = parse_url(url)
    host = parts.hostname or ""
    bracketed = f"[{host}]" if ":" in host else host
    spellings = [host, bracketed, f"{bracketed}:{_port(parts)}", *([LOOPBACK] if is_loopback(host) else [])]
    if any(spelling in allowed for spelling in spellings):
        return None
    return f"the host {parts.netloc} is not allowed. To allow it, start schedlab with --allow-host {bracketed}"


def post_json(url: str, body: object, seconds: float, authorities: str = "") -> Any:
    """Post JSON and return the decoded answer, blocking for about `seconds` at most.

    The call uses no proxy and follows no redirect. `authorities` is PEM text.
    """
    from http.client import HTTPException  # few runs need it, and it is slow to import

    overdue = threading.Event()
    try:
        if refusal := why_not_allowed(url, allowed_hosts()):
            raise CallError(refusal)
        parts = parse_url(url)
        with closing(_connection(parts, seconds, authorities)) as connection:
            return json.decode(_exchange(connection, parts, json.encode(body), seconds, overdue))
    except (OSError, HTTPException, DecodeError, ValueError, RecursionError) as error:
        late = overdue.is_set() or isinstance(error, TimeoutError)
        raise CallError(f'Post "{url}": {"context deadline exceeded" if late else error}') from None


def _exchange(
    connection: "HTTPConnection", parts: SplitResult, data: bytes, seconds: float, overdue: threading.Event
) -> bytes:
    connection.connect()
    # A socket's own time-out starts over with every byte, so a server that answers slowly would outlast it.
    deadline = threading.Timer(seconds, _abort, (connection.sock, overdue))
    deadline.start()
    try:
        target = f"{parts.path or '/'}?{parts.query}".removesuffix("?")
        connection.request("POST", target, data, {"Content-Type": "application/json", "Accept": "application/json"})
        with connection.getresponse() as response:
            answer = response.read(MAX_BODY_BYTES + 1)
    finally:
        deadline.cancel()
    if not 200 <= response.status < 300:
        raise ValueError(f"the server answered {response.status} {response.reason}")
    if len(answer) > MAX_BODY_BYTES:
        raise ValueError(f"the answer is larger than the limit of {MAX_BODY_BYTES} bytes")
    return answer


def _connection(parts: SplitResult, seconds: float, authorities: str) -> "HTTPConnection":
    import ssl
    from http.client import HTTPConnection, HTTPSConnection

    if parts.scheme == "http":
        return HTTPConnection(parts.hostname or "", _port(parts), timeout=seconds)
    context = ssl.create_default_context(cadata=authorities or None)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Go accepts the usual self-signed certificate too
    return HTTPSConnection(parts.hostname or "", _port(parts), timeout=seconds, context=context)


def _abort(connected: socket.socket, overdue: threading.Event) -> None:
    overdue.set()
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)


def _port(parts: SplitResult) -> int:
    return parts.port or (443 if parts.scheme == "https" else 80)
