"""How kubelets show that they live: one Lease for the whole fleet, and one for each node that is written rarely."""

from datetime import UTC, datetime

from apiserver.model.objects import EMPTY, Obj, parse_timestamp

NODE_LEASE_NAMESPACE = "kube-node-lease"
FLEET_LEASE_NAMESPACE, FLEET_LEASE_NAME = "kube-system", "schedlab-kubelets"
SILENT = "schedlab/silent"  # on a node's Lease: the fleet's heartbeat does not speak for this node

LEASE_DURATION_SECONDS = 40
RENEW_SECONDS = 10.0

_FOR_EVER = 2**31 - 1


def heartbeat_period(longest_stall: float) -> float | None:
    """Long enough that a process which is only held up does not look dead.

    Where no process can stall, none can die unseen either. One heartbeat then holds for the whole run, and an idle
    year costs no more than an idle second.
    """
    return max(RENEW_SECONDS, longest_stall / 5) if longest_stall else None


def duration_for(period: float | None) -> int:
    return _FOR_EVER if period is None else min(_FOR_EVER, round(period * LEASE_DURATION_SECONDS / RENEW_SECONDS))


def last_renewal(heartbeat: Obj, unix_time: float) -> str | None:
    """The `renewTime` of a healthy node's Lease: it moves on every 10 s, until the next heartbeat is overdue."""
    spec = heartbeat.get("spec") or EMPTY
    if not spec.get("renewTime"):
        return None
    beat = parse_timestamp(spec["renewTime"])
    vouched = (spec.get("leaseDurationSeconds") or 0) * RENEW_SECONDS / LEASE_DURATION_SECONDS - RENEW_SECONDS
    return micro_time(beat + max(0.0, min(unix_time - beat, vouched)) // RENEW_SECONDS * RENEW_SECONDS)


def micro_time(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def is_silent(lease: Obj) -> bool:
    return SILENT in (lease["metadata"].get("annotations") or EMPTY)
