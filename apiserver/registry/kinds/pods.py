"""The strategy of Pods. In a pod's row, Ready, Status and Restarts sum up its containers."""

from collections.abc import Sequence

from msgspec import msgpack

from apiserver.model import errors, kinds
from apiserver.model.core.pod import parse_pod
from apiserver.model.core.shape import qos_class
from apiserver.model.encoding import cached_by_value
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj, condition_of, merge_patch
from apiserver.model.requests import Request
from apiserver.registry.admission import limit_ranges
from apiserver.registry.admission.pods import admit_pod, policy_in, with_pod_defaults
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    NONE,
    Column,
    Row,
    text,
    wide,
)
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Deletion, Strategy, Subresource
from apiserver.registry.validation.placement import POD_AFFINITIES
from apiserver.registry.validation.pod_updates import CONTAINER_LISTS, check_resize, check_spec_update
from apiserver.registry.validation.pods import (
    check_pod,
    check_pod_status,
)
from apiserver.registry.validation.problems import (
    Problems,
)

_GATED = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "SchedulingGated",
    "message": "Scheduling is blocked due to non-empty scheduling gates",
}
_qos_class = cached_by_value(qos_class)


def _admit(head: Head, request: Request, pod: Obj, old: Obj | None) -> Obj:
    """Run the built-in admission plugins. A stored pod, or one from a dump, has passed them and only gets defaults."""
    was_admitted = old or (request.restore and "priority" in pod["spec"])
    return admit_pod(pod, old, None if was_admitted else policy_in(head, pod["metadata"]["namespace"]))


def _prepare(pod: Obj, old: Obj | None) -> Obj:
    if old:
        return pod
    spec, status = pod["spec"], {"phase": "Pending", **pod.get("status", EMPTY)}
    try:
        status["qosClass"] = _qos_class({**spec, "nodeName": ""})
    except (KeyError, ValueError):  # validation will say what is wrong
        return pod
    if "schedulingGates" in spec:
        status.setdefault("conditions", [_GATED])
    if "affinity" in spec or "topologySpreadConstraints" in spec:
        spec = _with_label_keys_merged(spec, pod["metadata"].get("labels", EMPTY))
    return {**pod, "spec": spec, "status": status}


def _with_label_keys_merged(spec: Obj, labels: Obj) -> Obj:
    """Turn `matchLabelKeys` and `mismatchLabelKeys` into selector requirements on the pod's own label values."""
    merged: Obj = msgpack.decode(msgpack.encode(spec))
    terms = list(merged.get("topologySpreadConstraints", ()))
    for key in POD_AFFINITIES:
        for listed in merged.get("affinity", EMPTY).get(key, EMPTY).values():
            terms += [term.get("podAffinityTerm", term) for term in listed]
    for term in (term for term in terms if "labelSelector" in term):
        for source, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
            for key in (key for key in term.get(source, ()) if key in labels):
                expressions = term["labelSelector"].setdefault("matchExpressions", [])
                if (requirement := {"key": key, "operator": operator, "values": [labels[key]]}) not in expressions:
                    expressions.append(requirement)
    return spec if merged == spec else merged


def _prepare_status(pod: Obj, old: Obj) -> Obj:
    return {
        **pod,
        "status": {**pod["status"], "qosClass": pod["status"].get("qosClass", old["status"].get("qosClass"))},
    }


def _check(pod: Obj, old: Obj | None) -> Problems:
    yield from check_pod(pod)
    yield from check_spec_update(pod["spec"], old["spec"]) if old else check_pod_status(pod, None)


def _resized(new: Obj, old: Obj) -> Obj:
    """Return the stored pod with the new pod's resources and resize policies."""
    spec = dict(old["spec"])
    for key in CONTAINER_LISTS:
        wanted, present = new["spec"].get(key, []), spec.get(key, [])
        if [each.get("name") for each in wanted] != [each["name"] for each in present]:
            why = "Forbidden: containers may not be added, removed, renamed or reordered on resize"
            raise errors.invalid("Pod", old["metadata"]["name"], f"spec.{key}", why)
        if present:
            spec[key] = [
                {**merge_patch(was, {"resizePolicy": now.get("resizePolicy")}), "resources": now["resources"]}
                for now, was in zip(wanted, present, strict=True)
            ]
    return {**old, "spec": spec}


def _check_resize(pod: Obj, old: Obj | None) -> Problems:
    assert old
    yield from list(check_pod(pod)) or check_resize(pod["spec"], old["spec"])


def _grace_period(head: Head, key: str, asked: int | None) -> int:
    pod = head.usage.pods[key]
    if not pod.node or pod.finished:
        return 0
    if pod.terminating:  # a second deletion can only shorten the wait
        given: int = pod.raw["metadata"]["deletionGracePeriodSeconds"]
        return given if asked is None else min(given, asked)
    seconds: int = pod.raw["spec"]["terminationGracePeriodSeconds"] if asked is None else asked
    return min(seconds, 2**31)  # a timestamp must be able to hold the deadline


def _sidecars(pod: Row) -> list[str]:
    return [each.get("name") for each in pod.at("spec.initContainers", ()) if each.get("restartPolicy") == "Always"]


def _state(status: Obj, name: str, of: str = "state") -> Obj | None:
    found: Obj | None = (status.get(of) or EMPTY).get(name)
    return found


def _ending(terminated: Obj) -> str:
    code = f"Signal:{terminated['signal']}" if terminated.get("signal") else f"ExitCode:{terminated.get('exitCode', 0)}"
    return str(terminated.get("reason") or code)


def _initialization(pod: Row) -> tuple[Sequence[Obj], str]:
    """Return the init containers' statuses up to the first unfinished one, and that container's state as text."""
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


def _is_initializing(pod: Row) -> bool:
    return bool(_initialization(pod)[1]) and not pod.holds("Initialized")


def _main_statuses(pod: Row) -> Sequence[Obj]:
    return () if _is_initializing(pod) else pod.at("status.containerStatuses", ())


def _sidecar_statuses(pod: Row) -> list[Obj]:
    return [status for status in _initialization(pod)[0] if status.get("name") in _sidecars(pod)]


def _serving(pod: Row) -> int:
    return sum(bool(each.get("ready")) and _state(each, "running") is not None for each in _main_statuses(pod))


def _ready(pod: Row) -> str:
    sidecars = sum(bool(each.get("started") and each.get("ready")) for each in _sidecar_statuses(pod))
    return f"{_serving(pod) + sidecars}/{len(pod.at('spec.containers', ())) + len(_sidecars(pod))}"


def _status(pod: Row) -> str:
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


def _restarts(pod: Row) -> str:
    statuses = _initialization(pod)[0] if _is_initializing(pod) else [*_sidecar_statuses(pod), *_main_statuses(pod)]
    if not (restarts := sum(status.get("restartCount", 0) for status in statuses)):
        return "0"
    last = max((_state(status, "terminated", "lastState") or EMPTY).get("finishedAt") or "" for status in statuses)
    return f"{restarts} ({pod.since(last)} ago)" if last else str(restarts)


def _address(pod: Row) -> str:
    return str(next((each.get("ip") for each in pod.at("status.podIPs", ())), pod.at("status.podIP")) or NONE)


def _readiness_gates(pod: Row) -> str:
    gates = pod.at("spec.readinessGates", ())
    return f"{sum(pod.holds(gate.get('conditionType', '')) for gate in gates)}/{len(gates)}" if gates else NONE


_COLUMNS = (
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

STRATEGIES = (
    Strategy(
        KINDS[kinds.PODS],
        later_defaults=with_pod_defaults,
        admit=_admit,
        prepare=_prepare,
        prepare_status=_prepare_status,
        validate=_check,
        validate_status=check_pod_status,
        check_limit_ranges=limit_ranges.check_pod_bounds,
        subresources={"resize": Subresource(_resized, _check_resize, changes_resources=True)},
        counts_generations=True,
        deletion=Deletion(returns_object=True, grace_period=_grace_period),
        check_stored=parse_pod,
        trusts_components=True,
        columns=_COLUMNS,
    ),
)
