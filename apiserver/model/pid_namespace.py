"""Tells whether a process number from elsewhere means anything here."""

import socket
from pathlib import Path


def machine() -> str:
    """The same for two processes only if they see the same process numbers, which containers do not."""
    try:
        return f"{socket.gethostname()}@{Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()
