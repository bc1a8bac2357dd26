"""The address by which a Ray head that listens everywhere is known, in network namespaces that have no route out."""

import subprocess
import sys
from contextlib import closing

import pytest

from loadtest.compose.bridge import Bridge
from loadtest.compose.namespaces import NoNamespacesError, configure_network, entering
from tests.support.commands import environment

ASK = """
import sys
from emulator.runtime.system.interfaces import outer_address
for _ in sys.stdin:
    print(outer_address(), flush=True)
"""
# Each step changes the network, and gives the address that is then expected.
STEPS = [
    (["link delete br0", "link set dev lo up"], "127.0.0.1"),
    (["link add name one up type veth peer name two", "link set dev two up"], "127.0.0.1"),  # only link-local ones
    (["address add fd00::1/64 dev one nodad"], "fd00::1"),
    (["address add 10.2.0.2/24 dev two"], "10.2.0.2"),
    (["address add 10.1.0.2/24 dev one", "route add default via 10.1.0.1 metric 20"], "10.1.0.2"),
    (["route add default via 10.2.0.1 metric 3"], "10.2.0.2"),
]


def test_ipv4_and_the_default_route_come_first():
    try:
        network = Bridge({})
    except NoNamespacesError as error:
        pytest.skip(str(error))
    command = [*entering(network.pid, "net"), sys.executable, "-c", ASK]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with closing(network), subprocess.Popen(command, text=True, env=environment(), **pipes) as asked:
        for changes, expected in STEPS:
            configure_network(network.pid, *changes)
            print(file=asked.stdin, flush=True)
            assert asked.stdout.readline().strip() == expected, changes
