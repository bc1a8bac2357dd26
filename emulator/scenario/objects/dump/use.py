"""Gives a dump's pods the use that its PodMetrics or its autoscalers' statuses show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, json

from apiserver.model.core.shape import is_sidecar
from apiserver.model.emulation.behaviour import MEASURED_USE, USE_ANNOTATIONS
from apiserver.model.kinds import HPAS, NODES
from apiserver.model.objects import EMPTY, Obj, condition_of, controller_of
from apiserver.model.requests import Request
from apiserver.model.values.quantity import Resources, parse_amount, parse_resources
from emulator.scenario.objects.dumps import annotate

_RESOURCES = ("cpu", "memory")

_Id = tuple[str, str, str]  # kind, namespace and name
_Use = dict[tuple[str, str], float]  # millicores or bytes, by container and resource


class _Metadata(Struct):
    name: str
    namespace: str = "default"


class _ContainerMetrics(Struct):
    name: str
    usage: dict[str, str | int | float] = {}


class PodMetrics(Struct):
    """The fields that are read of an object of metrics.k8s.io."""

    metadata: _Metadata
    timestamp: str | None = None
    containers: list[_ContainerMetrics] | None = None

    def __post_init__(self) -> None:
        self.use()  # refuses a bad quantity

    def use(self) -> _Use:
        return {
            (container.name, resource): parse_amount(resource, amount)
            for container in self.containers or ()
            for resource, amount in container.usage.items()
            if resource in _RESOURCES
        }


class _Level(NamedTuple):
    """The mean use of a resource by an autoscaler's pods, as an amount or else in percent of the request."""

    resource: str
    container: str | None  # None stands for the whole pod
    amount: float | None
    percent: float


def give_use(dumped: Sequence[Request], metrics: Sequence[PodMetrics]) -> list[Request]:
    """Annotate the running pods, and their owners for the sake of later pods.

    Return the autoscalers of whose pods' use the dump says nothing. Those pods are taken to be on target.
    """
    scalers = {_target_of(each): each for each in dumped if each.resource == HPAS}
    if not (metrics or scalers):
        return []
    objects = {(each.body["kind"], each.namespace, each.body["metadata"].get("name", "")): each.body for each in dumped}
    measured = {("Pod", each.metadata.namespace, each.metadata.name): each.use() for each in metrics}
    running = {key: obj for key, obj in objects.items() if key[0] == "Pod" and _runs_undeclared(obj)}
    families: dict[_Id, list[_Id]] = defaultdict(list)
    chains = {key: list(_owners_of(key, objects)) for key in running}
    for key, chain in chains.items():
        families[next((each for each in chain if each in scalers), chain[-1] if chain else key)].append(key)
    guessed, uses = [], {}
    for head, members in families.items():
        usual = _mean([measured[key] for key in members if key in measured])
        if (scaler := scalers.get(head)) and not usual:
            levels, is_guess = _levels_of(scaler.body)
            usual = _spread(levels, running[members[0]])
            guessed += [scaler] * is_guess
        serving = sum(_is_ready(running[key]) for key in members) or len(members)
        # An autoscaler's pods share one load, so that more pods use less each.
        load = {key: cores * serving for key, cores in usual.items() if scaler and key[1] == "cpu"}
        for key in members:
            uses[key] = usual | measured.get(key, {}), load
        for owner in {owner for key in members for owner in chains[key] if usual and owner in objects}:
            annotate(objects[owner], MEASURED_USE, _spelt(usual, load))
    _fit_memory(dumped, running, uses)
    for key, (use, load) in uses.items():
        if use:
            annotate(running[key], MEASURED_USE, _spelt(use, load))
    return guessed


def _target_of(scaler: Request) -> _Id:
    target = scaler.body.get("spec", EMPTY).get("scaleTargetRef", EMPTY)
    return target.get("kind", ""), scaler.namespace, target.get("name", "")


def _runs_undeclared(pod: Obj) -> bool:
    declared = (*USE_ANNOTATIONS, MEASURED_USE)
    return pod.get("status", EMPTY).get("phase") == "Running" and not any(
        key.partition(".")[0] in declared for key in pod["metadata"].get("annotations", ())
    )


def _is_ready(pod: Obj) -> bool:
    return (condition_of(pod, "Ready") or EMPTY).get("status") == "True"


def _owners_of(key: _Id, objects: dict[_Id, Obj]) -> Iterator[_Id]:
    """Yield a pod's controller, then that one's, and so on. A Node's mirror pods have nothing in common."""
    seen = {key}
    while key in objects and (owner := controller_of(objects[key])) and owner.get("kind") != "Node":
        if (key := (owner.get("kind", ""), key[1], owner.get("name", ""))) in seen:
            return
        seen.add(key)
        yield key


def _mean(uses: list[_Use]) -> _Use:
    keys = dict.fromkeys(key for use in uses for key in use)
    return {key: fmean(use[key] for use in uses if key in use) for key in keys}


def _levels_of(scaler: Obj) -> tuple[list[_Level], bool]:
    """Return the levels that the status shows or else the targets, and whether a target had to serve."""
    spec, status = scaler.get("spec", EMPTY), scaler.get("status", EMPTY)
    shown = _levels(status.get("currentMetrics", ()), "current")
    wanted = _levels(spec.get("metrics", ()), "target")
    if (percent := status.get("currentCPUUtilizationPercentage")) is not None:  # autoscaling/v1
        shown["cpu", None] = _Level("cpu", None, None, percent)
    if not spec.get("metrics"):
        wanted["cpu", None] = _Level("cpu", None, None, spec.get("targetCPUUtilizationPercentage", 80))
    return list((wanted | shown).values()), bool(wanted.keys() - shown.keys())


def _levels(metrics: Sequence[Obj], which: str) -> dict[tuple[str, str | None], _Level]:
    levels = {}
    for source in filter(None, (each.get("resource") or each.get("containerResource") for each in metrics)):
        name, container, value = source.get("name"), source.get("container"), source.get(which, EMPTY)
        if name in _RESOURCES and ("averageValue" in value or "averageUtilization" in value):
            amount = None
            with suppress(KeyError, ValueError):
                amount = parse_amount(name, value["averageValue"])
            levels[name, container] = _Level(name, container, amount, value.get("averageUtilization", 0))
    return levels


def _amounts(quantities: Obj | None) -> Resources:
    try:
        return parse_resources(quantities)
    except ValueError:  # the dry run refuses the object, and names its place
        return {}


def _requests(container: Obj) -> Resources:
    return _amounts(container.get("resources", EMPTY).get("requests"))


def _containers(pod: Obj) -> list[Obj]:
    spec = pod.get("spec", EMPTY)
    return [*spec.get("containers", ()), *filter(is_sidecar, spec.get("initContainers", ()))]


def _spread(levels: list[_Level], pod: Obj) -> _Use:
    """Divide each level among the pod's containers, in proportion to their requests."""
    use: _Use = {}
    for resource, only, amount, percent in sorted(levels, key=lambda level: level.container is not None):
        requests = {
            each.get("name", ""): _requests(each).get(resource, 0)
            for each in _containers(pod)
            if only in (None, each.get("name"))
        }
        requested = sum(requests.values())
        total = requested * percent / 100 if amount is None else amount
        for name, request in requests.items():
            use[name, resource] = max(0, total * (request / requested if requested else 1 / len(requests)))
    return use


def _fit_memory(dumped: Sequence[Request], running: dict[_Id, Obj], uses: dict[_Id, tuple[_Use, _Use]]) -> None:
    """Hold the memory of a node's unmeasured containers to half of what the measured use leaves.

    They would use their requests otherwise, and a node that did hold them all might start to evict.
    """
    measured: dict[str, float] = defaultdict(float)
    assumed: dict[str, list[tuple[_Use, str, int]]] = defaultdict(list)
    for key, (use, _) in uses.items():
        node = running[key].get("spec", EMPTY).get("nodeName", "")
        for container in _containers(running[key]):
            if (name := container.get("name", ""), "memory") in use:
                measured[node] += use[name, "memory"]
            elif request := _requests(container).get("memory"):
                assumed[node].append((use, name, request))
    for node_object in (each.body for each in dumped if each.resource == NODES):
        if (node := node_object["metadata"].get("name")) in measured and node in assumed:
            status = node_object.get("status", EMPTY)
            allocatable = _amounts(status.get("allocatable") or status.get("capacity")).get("memory", 0)
            room, wanted = max(0, allocatable - measured[node]) / 2, sum(request for *_, request in assumed[node])
            for use, name, request in assumed[node] if allocatable and wanted > room else ():
                use[name, "memory"] = request * room // wanted


def _spelt(use: _Use, load: _Use) -> str:
    spelt: dict[str, dict[str, str]] = defaultdict(dict)
    for (container, resource), amount in (use | load).items():
        key = "shared-cpu" if (container, resource) in load else resource
        spelt[container][key] = f"{round(amount)}{'m' * (resource == 'cpu')}"
    return json.encode(spelt).decode()
