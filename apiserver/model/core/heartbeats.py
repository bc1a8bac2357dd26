"""Kubelet heartbeats: one Lease that is renewed for each fleet, and a rarely written Lease for each node."""

from datetime import UTC, datetime
from typing import NamedTuple
from zlib import crc32

from apiserver.model.objects import EMPTY, Obj, object_key, parse_timestamp

NODE_LEASE_NAMESPACE = "kube-node-lease"
FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME = "kube-system", "schedlab-kubelets"
FLEETS = "schedlab/fleets"  # on a fleet's Lease: how many fleets there are, if there are several
SILENT = "schedlab/silent"  # on a node's Lease: the fleet's heartbeat does not count for this node

LEASE_DURATION_SECONDS = 40
RENEW_SECONDS = 10.0
NODE_MONITOR_GRACE_PERIOD = 50.0

_LONGEST_LEASE_SECONDS = 2**31 - 1  # `leaseDurationSeconds` is an int32
_LONGEST_STALL = 20.0  # wall seconds for which a busy machine may hold up a healthy process


class HeartbeatTiming(NamedTuple):
    """How often the fleet renews its Lease, and how long the node controller waits for that, in emulated seconds."""

    period: float
    grace: float  # without a renewal, before every node is marked Unknown
    slow_reply: float  # an API server that takes longer to answer may have held up the renewals too
    fleets: int = 1  # each has a shard of the nodes, and a Lease of its own

    @property
    def lease_duration(self) -> int:
        """The `leaseDurationSeconds` of the fleet's Lease: four periods, as upstream's."""
        return min(_LONGEST_LEASE_SECONDS, round(self.period * LEASE_DURATION_SECONDS / RENEW_SECONDS))


# Where no process can stall, none can die unnoticed either. One heartbeat then lasts 17 years, so that an idle year
# costs no more than an idle second.
RARE_HEARTBEAT = HeartbeatTiming(
    period=_LONGEST_LEASE_SECONDS * RENEW_SECONDS / LEASE_DURATION_SECONDS, grace=_LONGEST_LEASE_SECONDS, slow_reply=1.0
)


def wall_time_heartbeat(speed: float) -> HeartbeatTiming:
    """Return upstream's timing, stretched at high speeds so that a process which is only held up does not look dead."""
    stall = _LONGEST_STALL * speed
    return HeartbeatTiming(max(RENEW_SECONDS, stall / 5), max(NODE_MONITOR_GRACE_PERIOD, stall), max(1.0, stall))


def shard_of(node: str, fleets: int) -> int:
    """Return the number of the fleet that runs the node's kubelet."""
    return crc32(node.encode()) % fleets


def fleet_lease_name(number: int) -> str:
    return f"{FLEET_LEASE_NAME}-{number}" if number else FLEET_LEASE_NAME


def heartbeat_of(node: str, leases: dict[str, Obj]) -> Obj:
    """Return the Lease of the node's fleet, from all Leases by key. It is empty if there is none."""
    first = leases.get(object_key(FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME), EMPTY)
    fleets = (first.get("metadata", EMPTY).get("annotations") or EMPTY).get(FLEETS, "")[:9]
    if not (fleets.isdecimal() and int(fleets)):
        return first
    return leases.get(object_key(FLEET_LEASE_NAMESPACE, fleet_lease_name(shard_of(node, int(fleets)))), EMPTY)


def last_renewal(heartbeat: Obj, unix_time: float) -> str | None:
    """Return a healthy node's `renewTime`, which advances every 10 s until the fleet's next heartbeat is due."""
    spec = heartbeat.get("spec") or EMPTY
    if not spec.get("renewTime"):
        return None
    beat = parse_timestamp(spec["renewTime"])
    covered = (spec.get("leaseDurationSeconds") or 0) * RENEW_SECONDS / LEASE_DURATION_SECONDS - RENEW_SECONDS
    return micro_time(beat + max(0.0, min(unix_time - beat, covered)) // RENEW_SECONDS * RENEW_SECONDS)


def micro_time(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def is_silent(lease: Obj) -> bool:
    return SILENT in (lease["metadata"].get("annotations") or EMPTY)
