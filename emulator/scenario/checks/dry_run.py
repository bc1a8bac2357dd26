"""Tries a scenario's objects on a scratch API server, so that its refusals come before the run."""

import re
from typing import NamedTuple

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.model import requests
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.input.fields import Field
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.requests import Reply, Request
from apiserver.registry.extension import Extension
from apiserver.registry.offline import READ_BY_ADMISSION
from apiserver.registry.registry import Registry
from apiserver.storage.memory import NullStore
from emulator.scenario.generation import draw_jobs, objects_of
from emulator.spec.timeline import Manifest, Step
from emulator.spec.workload import Workload


class StoredManifests(NamedTuple):
    """The manifests that later checks need, as the API server will store them."""

    nodes: list[Node]
    bound_pods: list[Pod]
    policies: list[Obj]  # the objects that admission reads when it completes a pod's spec


def dry_run(
    manifests: list[Manifest],
    workloads: list[Workload],
    timeline: list[Step],
    seed: int,
    extension: Extension,
    calendar: float | None,
) -> StoredManifests:
    """Create the manifests, and one job of each workload. Raises InputError if the server refuses one."""
    loop = VirtualLoop(calendar)
    registry = Registry(NullStore(), loop.clock(), history=1, extension=extension)
    registry.calls_webhooks = False
    stored: dict[str, list[Obj]] = {}

    async def play() -> None:
        await registry.open()
        for field, request in manifests:
            _check(field, (await registry.handle([request]))[0], ())
        for resource in (NODES, PODS, *READ_BY_ADMISSION):
            stored[resource] = list(registry.cache.objects(resource).values())
        for field, request in (manifest for step in timeline for manifest in step.manifests):
            # A step may update an object that exists by then, so Forbidden and Conflict are no errors yet.
            (reply,) = await registry.handle([request])
            if reply.ok or "is already allocated" not in reply.body["message"]:  # a Service may be gone by then
                _check(field, reply, (403, 409))
        for workload in workloads:
            if job := next(draw_jobs(workload, seed), None):
                resource, obj = objects_of(workload, job._replace(tasks=1))[0]
                (reply,) = await registry.handle([requests.create(resource, obj)])
                blamed = workload.field["template"] if workload.template else workload.field
                _check(blamed, reply, (403,), strip="spec.template.")
                pod = {**job.pod, "metadata": {**job.pod["metadata"], "name": "dry-run"}}
                (reply,) = await registry.handle([Request("create", PODS, body=pod, options={"dryRun": "All"})])
                if reply.code == 403 and "PriorityClass" in reply.body["message"]:  # a quota may only delay a pod
                    blamed.fail(reply.body["message"].partition("forbidden: ")[2])

    with loop.running():
        registry.clock.spawn(play())
    try:
        loop.run()
    finally:
        loop.close()
    return StoredManifests(
        [parse_node(raw) for raw in stored[NODES]],
        [pod for pod in map(parse_pod, stored[PODS]) if pod.node],
        [policy for resource in READ_BY_ADMISSION for policy in stored[resource]],
    )


def _check(field: Field, reply: Reply, tolerated: tuple[int, ...], strip: str = "") -> None:
    if reply.ok or reply.code in tolerated:
        return
    causes = reply.body.get("details", {}).get("causes") or [{}]
    line = _line_of(field, causes[0].get("field", "").removeprefix(strip))
    Field(None, field.source, line, field.path).fail(reply.body["message"])


def _line_of(field: Field, path: str) -> int:
    """Return the line of the deepest part of `path` that the user wrote."""
    for bracketed, plain in re.findall(r"\[([^\]]*)\]|([^.\[]+)", path):
        step, children = bracketed or plain, field.value
        if isinstance(children, list) and step.isdecimal() and int(step) < len(children):
            field = children[int(step)]
        elif isinstance(children, dict) and step in children:
            field = children[step]
        else:
            break
    return field.line
