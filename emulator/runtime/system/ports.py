"""Opens listening sockets, and finds free ports on loopback."""

import errno
import socket
from contextlib import ExitStack

from apiserver.model.run_errors import RunError

LOOPBACK = "127.0.0.1"
_BACKLOG = 4096


def listen(port: int, address: str = LOOPBACK) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        flag = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--listen"
        raise RunError(f"cannot listen on {address}:{port}: {cause}. Choose another {flag}") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def free_urls(count: int) -> list[str]:
    with ExitStack() as stack:
        return [url_of(stack.enter_context(listen(0))) for _ in range(count)]
