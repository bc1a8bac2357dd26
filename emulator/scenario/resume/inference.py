"""Migrates a stored cluster that has no checkpoints, inferring the scenario's progress from objects and events."""

from itertools import takewhile
from typing import NamedTuple

from apiserver.client.client import Client
from apiserver.model.core.pod import PREFILL
from apiserver.model.kinds import CLUSTER_SETTINGS, DEPLOYMENTS, EVENTS, JOBS, PODS, Kinds, kind_of
from apiserver.model.objects import Obj, parse_timestamp
from apiserver.model.requests import ObjectId, Request, object_id
from apiserver.registry.write.verbs import EVENT_TTL_SECONDS, MAX_EVENTS
from emulator.checkpoints import CLOCK, checkpoint_name
from emulator.scenario.generation import draw_jobs, objects_of
from emulator.scenario.sections.schedulers import names_under
from emulator.spec.scenario import Scenario
from emulator.spec.workload import Workload

_TIMESTAMP_SECONDS = 1.0  # timestamps are rounded down to this


class Inferred(NamedTuple):
    """The checkpoints that the cluster would have had, and the set-up requests that count as already sent."""

    stored: dict[str, Obj]
    made: list[Request]
    missing: list[ObjectId]  # the objects in `made` that the cluster no longer has


class _Evidence(NamedTuple):
    """What a stored cluster shows of its past."""

    present: set[ObjectId]
    known: set[ObjectId]  # the objects that are present, and those that an event names
    elapsed: float
    has_all_events: bool


async def infer(client: Client, scenario: Scenario, steps: list[str]) -> Inferred | None:
    """Infer the checkpoints of a stored cluster.

    Returns None if the cluster is new, or if it never held any of the scenario's jobs, nor most of its objects.
    """
    if not (settings := (await client.call(Request("list", CLUSTER_SETTINGS)))["items"]):
        return None
    own = [request for request in scenario.setup if request.resource != CLUSTER_SETTINGS]
    began = parse_timestamp(settings[0]["metadata"]["creationTimestamp"])
    evidence = await _read_evidence(client, {request.resource for request in own}, scenario.kinds, began)
    counts = [(each, *_count_jobs(each, scenario.seed, evidence)) for each in scenario.workloads if not each.prefill]
    lasting = [object_id(request) for request in own if _is_recognisable(request)]
    if not any(seen for _, seen, _ in counts) and 2 * len(evidence.known.intersection(lasting)) < len(lasting):
        return None
    with_events = {name for each in scenario.schedulers if each.engine == "kube" for name in names_under(each)}
    stored: dict[str, Obj] = {}
    for workload, seen, due in counts:
        leaves_events = workload.scheduler in with_events and (seen or evidence.has_all_events)
        if jobs := seen if leaves_events else due:
            stored[checkpoint_name("workload", workload.name)] = {"origin": 0.0, "jobs": jobs}
    for step, name in zip(scenario.timeline, steps, strict=True):
        stored[name] = {"origin": 0.0, "done": step.at <= evidence.elapsed}
        if (fault := step.fault) and step.at <= evidence.elapsed:
            stored[name]["strikes"] = 1 + int((evidence.elapsed - step.at) // fault.every if fault.every else 0)
    stored[CLOCK] = {"time": evidence.elapsed}
    return Inferred(stored, own, [each for each in lasting if each not in evidence.present])


def _is_recognisable(request: Request) -> bool:
    """Return whether an earlier creation of this object would have left evidence.

    A prefill's pods leave no event, and a generated name was different at the earlier start.
    """
    metadata = request.body["metadata"]
    return "generateName" not in metadata and PREFILL not in metadata.get("labels", ())


async def _read_evidence(client: Client, resources: set[str], kinds: Kinds, began: float) -> _Evidence:
    present: set[ObjectId] = set()
    named: set[ObjectId] = set()
    latest, events = began, 0
    for resource in sorted({*resources, JOBS, DEPLOYMENTS, PODS, EVENTS}):
        reply = await client.send(Request("list", resource))
        for obj in reply.body["items"] if reply.ok else ():  # a custom kind may not be defined yet
            metadata = obj["metadata"]
            present.add((resource, metadata.get("namespace", ""), metadata["name"]))
            latest = max(latest, parse_timestamp(metadata["creationTimestamp"]))
            if resource == EVENTS:
                events, about = events + 1, obj.get("involvedObject") or {}
                if kind := kind_of(about.get("apiVersion", ""), about.get("kind", ""), kinds):
                    namespace, name = about.get("namespace", ""), about.get("name", "")
                    named.add((kind.resource, namespace, name))
                    if kind.resource == PODS:  # a Job leaves no event of its own, but its pods are named after it
                        named.add((JOBS, namespace, name.rpartition("-")[0]))
    elapsed = latest - began
    return _Evidence(present, present | named, elapsed, elapsed < EVENT_TTL_SECONDS and events < MAX_EVENTS)


def _count_jobs(workload: Workload, seed: int, evidence: _Evidence) -> tuple[int, int]:
    """Return the number of jobs up to the last one that left evidence, and the number of jobs that were due."""
    due = seen = 0
    horizon = evidence.elapsed + _TIMESTAMP_SECONDS
    for due, job in enumerate(takewhile(lambda each: each.time <= horizon, draw_jobs(workload, seed)), 1):
        ids = ((kind, obj["metadata"]["namespace"], obj["metadata"]["name"]) for kind, obj in objects_of(workload, job))
        if not evidence.known.isdisjoint(ids):
            seen = due
    return seen, due
