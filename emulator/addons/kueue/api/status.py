"""A Workload's status: its fields, and what its admission reserves."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, ValidationError, convert

from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.values.quantity import parse_amount
from emulator.addons.kueue.api.names import MAIN_POD_SET
from emulator.addons.kueue.api.specs import Count, Quantity

FlavorResource = tuple[str, str]
Usage = dict[FlavorResource, int]
Domain = tuple[tuple[str, str], ...]  # a topology domain, as the node labels that select it
Spread = dict[Domain, int]  # the number of pods in each domain


class _Fields(Struct, rename="camel"): ...


class _Condition(_Fields):
    type: str
    status: str
    reason: str
    last_transition_time: datetime
    message: str = ""


class _Assignment(_Fields):
    name: str = MAIN_POD_SET
    count: Count = 0
    flavors: dict[str, str] = {}
    resource_usage: dict[str, Quantity] = {}
    topology_assignment: Obj | None = None


class _Admission(_Fields):
    cluster_queue: str
    pod_set_assignments: list[_Assignment]


class _Reclaimable(_Fields):
    name: str
    count: Count


class _RequeueState(_Fields):
    count: Count = 0
    requeue_at: datetime | None = None


class _PodSetUpdate(_Fields):
    name: str
    labels: Labels = {}
    annotations: Labels = {}
    node_selector: Labels = {}
    tolerations: list[Obj] = []


class CheckState(_Fields):
    """An entry of `status.admissionChecks`, which the check's controller writes."""

    name: str
    state: Literal["Pending", "Ready", "Retry", "Rejected"]
    message: str = ""
    last_transition_time: datetime | None = None
    requeue_after_seconds: Count = 0
    retry_count: Count = 0
    pod_set_updates: list[_PodSetUpdate] = []


class Status(_Fields):
    """The status fields that Kueue's controller reads back. A status that another client writes must match them."""

    conditions: list[_Condition] = []
    admission: _Admission | None = None
    reclaimable_pods: list[_Reclaimable] = []
    requeue_state: _RequeueState | None = None
    accumulated_past_execution_time_seconds: Count = 0


def valid_states(workload: Obj) -> list[Obj]:
    """Return the states of a Workload's admission checks. Earlier releases stored them unchecked."""
    states: list[Obj] = (workload.get("status") or EMPTY).get("admissionChecks") or []
    try:
        return states if states and convert(states, list[CheckState]) else []
    except ValidationError:
        return []


def pods_needed(pod_sets: list[Obj], status: Obj) -> dict[str, int]:
    """Return the number of pods that each pod set still needs, leaving out its reclaimable pods."""
    done = {each["name"]: each["count"] for each in status.get("reclaimablePods") or ()}
    return {each["name"]: max(0, each["count"] - done.get(each["name"], 0)) for each in pod_sets}


def reserved_quota(pod_sets: list[Obj], status: Obj) -> Usage:
    usage: Usage = {}
    needed = pods_needed(pod_sets, status)
    for assignment in status["admission"]["podSetAssignments"]:
        now = needed.get(assignment.get("name", MAIN_POD_SET), 0)
        then = assignment.get("count") or now or 1
        for resource, flavor in (assignment.get("flavors") or EMPTY).items():
            amount = parse_amount(resource, (assignment.get("resourceUsage") or EMPTY).get(resource, 0))
            usage[flavor, resource] = usage.get((flavor, resource), 0) + amount * min(now, then) // then
    return usage


def format_spread(spread: Spread) -> Obj:
    """Return the pods' spread over domains as a `topologyAssignment`."""
    levels = [label for label, _ in next(iter(spread))]
    columns = ([domain[index][1] for domain in spread] for index in range(len(levels)))
    counts = list(spread.values())
    only = {
        "domainCount": len(spread),
        "valuesPerLevel": [
            {"universal": values[0]} if len(set(values)) == 1 else {"individual": {"roots": values}}
            for values in columns
        ],
        "podCounts": {"universal": counts[0]} if len(set(counts)) == 1 else {"individual": counts},
    }
    return {"levels": levels, "slices": [only]}


def parse_spread(assignment: Obj) -> Spread:
    spread: Spread = {}
    for part in assignment["slices"]:
        counts = part["podCounts"]
        for index in range(min(part["domainCount"], 100_000)):
            values = (_value(level, index) for level in part["valuesPerLevel"])
            domain = tuple(zip(map(str, assignment["levels"]), values, strict=True))
            spread[domain] = int(counts["universal"] if "universal" in counts else counts["individual"][index])
    return spread


def _value(level: Obj, index: int) -> str:
    if "universal" in level:
        return str(level["universal"])
    each = level["individual"]
    return f"{each.get('prefix', '')}{each['roots'][index]}{each.get('suffix', '')}"
