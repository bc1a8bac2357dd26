"""Makes sockets that notice a cut link."""

import socket
from typing import Any

from apiserver.model.values.addresses import is_loopback

# Without these, a watch whose end was lost in a cut would wait for ever, and a request would be sent again only
# after a pause as long as the cut. The peer's kernel answers the probes, so a paused server keeps its connections.
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": 5,  # seconds
    "TCP_KEEPALIVE": 5,  # the same on macOS
    "TCP_KEEPINTVL": 5,
    "TCP_KEEPCNT": 3,
    "TCP_USER_TIMEOUT": 20_000,  # milliseconds for which sent data may go unacknowledged
}


def watchful_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Return a socket for one of `getaddrinfo`'s answers. It fails once another machine has been silent for 20 s."""
    family, kind, protocol, _, address = address_info
    made = socket.socket(family, kind, protocol)
    if not is_loopback(address[0]):
        made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made
