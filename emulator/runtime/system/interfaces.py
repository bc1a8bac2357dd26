"""Finds this machine's address from its network interfaces, without opening a socket."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil

from emulator.runtime.system.ports import LOOPBACK


def outer_address() -> str:
    """Return the address at which other machines most likely reach this one, or loopback if it has no other.

    IPv4 comes before IPv6, and the interface with the default route before the others.
    """
    routed, states = _default_interface(), psutil.net_if_stats()
    found = [
        (each.family != socket.AF_INET, name != routed, each.address)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family in (socket.AF_INET, socket.AF_INET6) and name in states and states[name].isup
        if not ((ip := ip_address(each.address)).is_loopback or ip.is_link_local)
    ]
    return min(found, key=lambda each: each[:2])[2] if found else LOOPBACK


def _default_interface() -> str | None:
    """Return the interface of the IPv4 default route with the lowest metric. Only Linux tells."""
    with suppress(OSError, ValueError):
        routes = (line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:])
        return min((int(metric), name) for name, _, _, _, _, _, metric, mask, *_ in routes if not int(mask, 16))[1]
    return None
