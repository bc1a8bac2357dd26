"""Ports on loopback."""

import socket
from contextlib import ExitStack

from emulator.runtime.errors import RunError

LOOPBACK = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port), backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise RunError(f"cannot listen on {LOOPBACK}:{port}: {cause}. Choose another --port") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def free_urls(count: int) -> list[str]:
    with ExitStack() as stack:
        return [url_of(stack.enter_context(listen(0))) for _ in range(count)]
