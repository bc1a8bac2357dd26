"""Tells whether a process ID that another process has recorded is valid in this process."""

import socket
from pathlib import Path


def machine() -> str:
    """Return a name for this host and PID namespace. Two containers on one host get different names."""
    try:
        return f"{socket.gethostname()}@{Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()
