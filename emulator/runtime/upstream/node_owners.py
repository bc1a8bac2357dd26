"""Which `schedlab nodes` process a node belongs to, and whether that process still runs."""

import os
import socket
import time
from pathlib import Path

import psutil

from apiserver.model.core.heartbeats import LEASE_DURATION_SECONDS
from apiserver.model.objects import EMPTY, Obj, key_of, parse_timestamp
from apiserver.model.values.randomness import stable_hash

OWNER_LABEL = "schedlab/owner"

_START_TOLERANCE_SECONDS = 2  # the system computes a process's start time anew each time, and it may vary


def this_owner() -> str:
    """Return a label value that names this machine, this process and the process's start time."""
    return f"{_machine()}-{os.getpid()}-{int(psutil.Process().create_time())}"


def owner_of(node: Obj) -> str:
    return str((node["metadata"].get("labels") or EMPTY).get(OWNER_LABEL, ""))


def abandoned(nodes: list[Obj], leases: list[Obj]) -> list[Obj]:
    """Return the nodes whose owner has ended.

    An owner on another machine counts as ended once the Leases of all its nodes have run out.
    """
    renewed = {lease["metadata"]["name"]: (lease.get("spec") or EMPTY).get("renewTime") for lease in leases}
    last_sign: dict[str, float] = {}
    for node in filter(owner_of, nodes):
        signs = filter(None, (node["metadata"]["creationTimestamp"], renewed.get(key_of(node))))
        last_sign[owner_of(node)] = max(last_sign.get(owner_of(node), 0.0), *map(parse_timestamp, signs))
    ended = {owner for owner, when in last_sign.items() if _has_ended(owner, when)}
    return [node for node in nodes if owner_of(node) in ended]


def _has_ended(owner: str, last_sign: float) -> bool:
    machine, *numbers = owner.split("-")
    if len(numbers) != 2 or not all(map(str.isdecimal, numbers)):
        return False  # somebody else has set this label
    if machine != _machine():
        return time.time() - last_sign > LEASE_DURATION_SECONDS
    try:
        process = psutil.Process(int(numbers[0]))
        is_another = abs(process.create_time() - int(numbers[1])) > _START_TOLERANCE_SECONDS
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _machine() -> str:
    """Return a hash of the host name and the PID namespace. Containers may share a host name but not their PIDs."""
    place = f"{socket.gethostname()}/{Path('/proc/self/ns/pid').resolve().name}"
    return f"{stable_hash(place):016x}"
