"""The network of a compose project: a bridge, in a namespace that has no route out."""

import socket
import sys
from contextlib import ExitStack
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from threading import Lock

from loadtest.compose.namespaces import NEW_USER, Holder, configure_network, tool

SUBNET = IPv4Network("172.18.0.0/16")
GATEWAY = SUBNET[1]


class Bridge:
    """Joins the network namespaces of containers, each by a link that can be cut."""

    def __init__(self, published: dict[tuple[str, int], tuple[IPv4Address, int]]) -> None:
        """`published` gives the container's address for each address on the host."""
        self._connected: set[IPv4Address] = set()
        self._cut: set[IPv4Address] = set()
        self._changing = Lock()  # containers restart in threads of their own
        with ExitStack() as stack:
            targets = {stack.enter_context(socket.create_server(at)).fileno(): to for at, to in published.items()}
            script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("published_ports.py"))]
            arguments = [f"{descriptor}:{ip}:{port}" for descriptor, (ip, port) in targets.items()]
            self._holder = Holder([tool("unshare"), *NEW_USER, "--net", *script, *arguments], list(targets))
        self.pid = self._holder.process.pid
        try:
            configure_network(
                self.pid,
                f"link add name br0 address {_mac(GATEWAY)} up type bridge",
                f"address add {GATEWAY}/{SUBNET.prefixlen} dev br0",
            )
        except BaseException:
            self.close()
            raise

    def connect(self, pid: int, ip: IPv4Address) -> None:
        """Give the process's network namespace this address. A link that was cut stays cut when it is made anew."""
        with self._changing:
            pair = f"link add name {_link(ip)} up type veth peer name eth0 address {_mac(ip)} netns {pid}"
            configure_network(self.pid, pair)
            self._connected.add(ip)
            self._plug(ip)
        configure_network(
            pid,
            f"address add {ip}/{SUBNET.prefixlen} dev eth0",
            "link set dev eth0 up",
            f"route add default via {GATEWAY}",
        )

    def disconnect(self, ip: IPv4Address) -> None:
        with self._changing:
            if ip in self._connected:
                self._connected.remove(ip)
                configure_network(self.pid, f"link delete {_link(ip)}")

    def cut(self, ip: IPv4Address) -> None:
        """Drop every packet to and from this address. The link keeps its carrier, so neither end is told."""
        with self._changing:
            self._cut.add(ip)
            self._plug(ip)

    def repair(self, ip: IPv4Address) -> None:
        with self._changing:
            self._cut.remove(ip)
            self._plug(ip)

    def close(self) -> None:
        self._holder.close()

    def _plug(self, ip: IPv4Address) -> None:
        if ip in self._connected:
            configure_network(self.pid, f"link set dev {_link(ip)} {'nomaster' if ip in self._cut else 'master br0'}")


def _link(ip: IPv4Address) -> str:
    return f"veth{ip.packed.hex()}"


def _mac(ip: IPv4Address) -> str:
    """Return a MAC address that a restart keeps, so that the neighbours' ARP caches stay true."""
    return f"02:42:{ip.packed.hex(':')}"
