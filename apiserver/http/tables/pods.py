"""A pod's row, whose Ready, Status and Restarts sum up its containers."""

from collections.abc import Sequence

from apiserver.http.tables.columns import AGE, NAME, NONE, Column, Shown, text, wide
from apiserver.model.objects import EMPTY, Obj, condition_of


def _sidecars(pod: Shown) -> list[str]:
    return [each.get("name") for each in pod.at("spec.initContainers", ()) if each.get("restartPolicy") == "Always"]


def _state(status: Obj, name: str, of: str = "state") -> Obj | None:
    found: Obj | None = (status.get(of) or EMPTY).get(name)
    return found


def _ending(terminated: Obj) -> str:
    code = f"Signal:{terminated['signal']}" if terminated.get("signal") else f"ExitCode:{terminated.get('exitCode', 0)}"
    return str(terminated.get("reason") or code)


def _initialization(pod: Shown) -> tuple[Sequence[Obj], str]:
    """The init containers' statuses up to the one that the pod waits for, and what that one is doing."""
    statuses = pod.at("status.initContainerStatuses", ())
    for index, status in enumerate(statuses):
        terminated, waiting = _state(status, "terminated"), (_state(status, "waiting") or EMPTY).get("reason")
        has_succeeded = terminated is not None and not terminated.get("exitCode")
        if has_succeeded or (status.get("started") and status.get("name") in _sidecars(pod)):
            continue
        if terminated is not None:
            doing = _ending(terminated)
        elif waiting and waiting != "PodInitializing":
            doing = waiting
        else:
            doing = f"{index}/{len(pod.at('spec.initContainers', ()))}"
        return statuses[: index + 1], f"Init:{doing}"
    return statuses, ""


def _is_initializing(pod: Shown) -> bool:
    return bool(_initialization(pod)[1]) and not pod.holds("Initialized")


def _main_statuses(pod: Shown) -> Sequence[Obj]:
    return () if _is_initializing(pod) else pod.at("status.containerStatuses", ())


def _sidecar_statuses(pod: Shown) -> list[Obj]:
    return [status for status in _initialization(pod)[0] if status.get("name") in _sidecars(pod)]


def _serving(pod: Shown) -> int:
    return sum(bool(each.get("ready")) and _state(each, "running") is not None for each in _main_statuses(pod))


def _ready(pod: Shown) -> str:
    sidecars = sum(bool(each.get("started") and each.get("ready")) for each in _sidecar_statuses(pod))
    return f"{_serving(pod) + sidecars}/{len(pod.at('spec.containers', ())) + len(_sidecars(pod))}"


def _status(pod: Shown) -> str:
    phase, own_reason = pod.at("status.phase", ""), pod.at("status.reason")
    if pod.at("metadata.deletionTimestamp"):
        if own_reason == "NodeLost":
            return "Unknown"
        if phase not in ("Succeeded", "Failed"):
            return "Terminating"
    is_gated = (condition_of(pod.raw, "PodScheduled") or EMPTY).get("reason") == "SchedulingGated"
    reason = _initialization(pod)[1] or ("SchedulingGated" if is_gated else own_reason or phase)
    for status in reversed(_main_statuses(pod)):
        if waiting := (_state(status, "waiting") or EMPTY).get("reason"):
            reason = waiting
        elif (terminated := _state(status, "terminated")) is not None:
            reason = _ending(terminated)
    if reason == "Completed" and _serving(pod):
        return "Running" if pod.holds("Ready") else "NotReady"
    return str(reason)


def _restarts(pod: Shown) -> str:
    statuses = _initialization(pod)[0] if _is_initializing(pod) else [*_sidecar_statuses(pod), *_main_statuses(pod)]
    if not (restarts := sum(status.get("restartCount", 0) for status in statuses)):
        return "0"
    last = max((_state(status, "terminated", "lastState") or EMPTY).get("finishedAt") or "" for status in statuses)
    return f"{restarts} ({pod.since(last)} ago)" if last else str(restarts)


def _address(pod: Shown) -> str:
    return str(next((each.get("ip") for each in pod.at("status.podIPs", ())), pod.at("status.podIP")) or NONE)


def _readiness_gates(pod: Shown) -> str:
    gates = pod.at("spec.readinessGates", ())
    return f"{sum(pod.holds(gate.get('conditionType', '')) for gate in gates)}/{len(gates)}" if gates else NONE


POD_COLUMNS = (
    NAME,
    Column("Ready", _ready),
    Column("Status", _status),
    Column("Restarts", _restarts),
    AGE,
    *wide(
        Column("IP", _address),
        text("Node", "spec.nodeName", NONE),
        text("Nominated Node", "status.nominatedNodeName", NONE),
        Column("Readiness Gates", _readiness_gates),
    ),
)
