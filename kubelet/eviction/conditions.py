"""A node's pressure conditions."""

from collections.abc import Collection

from apiserver.model.objects import EMPTY, Obj, condition_of

MEMORY_PRESSURE, DISK_PRESSURE = "MemoryPressure", "DiskPressure"

# By type: the reason and the message while the condition is False, and while it is True.
_WORDING = {
    MEMORY_PRESSURE: (
        ("HasSufficientMemory", "kubelet has sufficient memory available"),
        ("HasInsufficientMemory", "kubelet has insufficient memory available"),
    ),
    DISK_PRESSURE: (
        ("HasNoDiskPressure", "kubelet has no disk pressure"),
        ("HasDiskPressure", "kubelet has disk pressure"),
    ),
    "PIDPressure": (("HasSufficientPID", "kubelet has sufficient PID available"),),
}
PRESSURES = tuple(_WORDING)


def pressure_condition(type_: str, holds: bool) -> Obj:
    reason, message = _WORDING[type_][holds]
    return {"type": type_, "status": str(holds), "reason": f"Kubelet{reason}", "message": message}


def as_posted(node: Obj, held: Collection[str], now: str) -> list[Obj]:
    """Return all three pressure conditions. A condition whose status is unchanged keeps its transition time."""
    conditions = [pressure_condition(name, name in held) for name in PRESSURES]
    for condition in conditions:
        old = condition_of(node, condition["type"]) or EMPTY
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        condition.update(lastHeartbeatTime=now, lastTransitionTime=since or now)
    return conditions


def event_reason(type_: str, holds: bool) -> str:
    return f"Node{_WORDING[type_][holds][0]}"
