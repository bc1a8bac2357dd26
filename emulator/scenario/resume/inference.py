"""Migrates a stored cluster that has no checkpoints: its objects and events show how far the scenario had come."""

from itertools import takewhile
from typing import NamedTuple

from apiserver.client.client import Client
from apiserver.model.core.pod import PREFILL
from apiserver.model.kinds import CLUSTER_SETTINGS, DEPLOYMENTS, EVENTS, JOBS, PODS, kind_of
from apiserver.model.objects import Obj, parse_timestamp
from apiserver.model.requests import Request
from apiserver.registry.write.verbs import EVENT_TTL_SECONDS, MAX_EVENTS
from emulator.checkpoints import CLOCK, checkpoint_name
from emulator.scenario.generation import draw_jobs, objects_of
from emulator.scenario.resume.identities import ObjectId, object_id
from emulator.scenario.sections.schedulers import names_under
from emulator.spec.scenario import Scenario
from emulator.spec.workload import Workload

_TIMESTAMP_SECONDS = 1.0  # timestamps are rounded down to this


class Inferred(NamedTuple):
    """The checkpoints that the cluster would have had, and the set-up's requests that count as made."""

    stored: dict[str, Obj]
    made: list[Request]
    missing: list[ObjectId]  # of those, the objects that are not there


class _Traces(NamedTuple):
    present: set[ObjectId]
    known: set[ObjectId]  # those that are there, and those that an event names
    elapsed: float
    has_all_events: bool


async def infer(client: Client, scenario: Scenario, steps: list[str]) -> Inferred | None:
    """None if the cluster is new, or if neither a job nor most of the scenario's objects were ever in it."""
    if not (settings := (await client.call(Request("list", CLUSTER_SETTINGS)))["items"]):
        return None
    own = [request for request in scenario.setup if request.resource != CLUSTER_SETTINGS]
    began = parse_timestamp(settings[0]["metadata"]["creationTimestamp"])
    traces = await _read_traces(client, {request.resource for request in own}, began)
    counts = [(each, *_count_jobs(each, scenario.seed, traces)) for each in scenario.workloads if not each.prefill]
    lasting = [object_id(request) for request in own if _is_recognisable(request)]
    if not any(traced for _, traced, _ in counts) and 2 * len(traces.known.intersection(lasting)) < len(lasting):
        return None
    with_events = {name for each in scenario.schedulers if each.engine == "kube" for name in names_under(each)}
    stored: dict[str, Obj] = {}
    for workload, traced, due in counts:
        is_traced = workload.scheduler in with_events and (traced or traces.has_all_events)
        if jobs := traced if is_traced else due:
            stored[checkpoint_name("workload", workload.name)] = {"origin": 0.0, "jobs": jobs}
    for step, name in zip(scenario.timeline, steps, strict=True):
        stored[name] = {"origin": 0.0, "done": step.at <= traces.elapsed}
        if (fault := step.fault) and step.at <= traces.elapsed:
            stored[name]["strikes"] = 1 + int((traces.elapsed - step.at) // fault.every if fault.every else 0)
    stored[CLOCK] = {"time": traces.elapsed}
    return Inferred(stored, own, [each for each in lasting if each not in traces.present])


def _is_recognisable(request: Request) -> bool:
    """A prefill's pods go without an event, and a generated name was another at the earlier start."""
    metadata = request.body["metadata"]
    return "generateName" not in metadata and PREFILL not in metadata.get("labels", ())


async def _read_traces(client: Client, resources: set[str], began: float) -> _Traces:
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
                if kind := kind_of(about.get("apiVersion", ""), about.get("kind", "")):
                    namespace, name = about.get("namespace", ""), about.get("name", "")
                    named.add((kind.resource, namespace, name))
                    if kind.resource == PODS:  # a Job leaves no event of its own, but its pods are named after it
                        named.add((JOBS, namespace, name.rpartition("-")[0]))
    elapsed = latest - began
    return _Traces(present, present | named, elapsed, elapsed < EVENT_TTL_SECONDS and events < MAX_EVENTS)


def _count_jobs(workload: Workload, seed: int, traces: _Traces) -> tuple[int, int]:
    """The jobs up to the last one that has left a trace, and the jobs that were due."""
    due = traced = 0
    horizon = traces.elapsed + _TIMESTAMP_SECONDS
    for due, job in enumerate(takewhile(lambda each: each.time <= horizon, draw_jobs(workload, seed)), 1):
        ids = ((kind, obj["metadata"]["namespace"], obj["metadata"]["name"]) for kind, obj in objects_of(workload, job))
        if not traces.known.isdisjoint(ids):
            traced = due
    return traced, due
