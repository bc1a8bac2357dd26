"""Builders of Volcano's objects, and one session of its engine over a cluster that is written as a table.

Amounts are written "cpu/GiB/GPUs". A group's pods are named after it: a1, a2 and so on, from the oldest.
"""

from contextlib import closing
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.client.context import Context
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.input.fields import Field
from apiserver.model.objects import merge_patch
from schedulers.cell import Cell
from schedulers.engine import ConfigSource, Host
from schedulers.engines.volcano.config import read_configuration
from schedulers.engines.volcano.engine import VolcanoEngine
from schedulers.settings import Replica, SchedulerSpec
from schedulers.view import View
from tests.support import builders

LONG_AGO = "2020-01-01T00:00:00Z"


class Outcome(NamedTuple):
    bound: str  # as "a1:n1 b2:n2"
    evicted: str
    enqueued: str  # the groups that have left Pending


def table(names, rows):
    """Parametrize a test with rows that are keyed by what they show."""
    return pytest.mark.parametrize(names, rows.values(), ids=list(rows))


def amounts(text):
    cpu, memory, gpus = (*(each or None for each in text.split("/")), None, None)[:3]
    return builders.quantities(cpu, memory and f"{memory}Gi", gpus)


def tiers(*names_by_tier):
    return [{"plugins": [{"name": each} if isinstance(each, str) else each for each in tier]} for tier in names_by_tier]


def node(size, pods=10, **parts):
    return merge_patch({"status": {"allocatable": amounts(size) | {"pods": str(pods)}}}, parts)


def queue(deserved="", capability="", guarantee="", state="Open", **spec):
    limits = {"deserved": amounts(deserved), "capability": amounts(capability)}
    return {"spec": {**limits, "guarantee": {"resource": amounts(guarantee)}, **spec}, "status": {"state": state}}


def pod(
    size="", on=None, protected=False, role=None, labels=None, annotations=None, status=None, leaving=False, **spec
):
    tags = {"volcano.sh/preemptable": "false" if protected else None, "volcano.sh/task-spec": role}
    metadata = {
        "labels": labels,
        "annotations": tags | (annotations or {}),
        "deletionTimestamp": LONG_AGO if leaving else None,
    }
    ports = [{"containerPort": port, "hostPort": port} for port in spec.pop("ports", ())]
    containers = [{"name": "main", "resources": {"requests": amounts(size)}, "ports": ports}]
    status = {"phase": "Running" if on else "Pending", **(status or {})}
    return merge_patch(
        {}, {"metadata": metadata, "spec": {"containers": containers, "nodeName": on, **spec}, "status": status}
    )


def group(*pods, queue="q", least=1, priority=0, phase="Inqueue", needs=None, roles=None, annotations=None):
    spec = {"queue": queue, "minMember": least, "priorityClassName": f"p{priority}", "minTaskMember": roles or {}}
    spec["minResources"] = amounts(needs or "")
    return {"metadata": {"annotations": annotations or {}}, "spec": spec, "status": {"phase": phase}}, pods


def play(config, nodes, groups, queues=None):
    """`nodes` is a list, named n1, n2 and so on. A queue that `queues` lacks has the defaults."""
    source = ConfigSource("volcano", Field.of(config, "test"), Path(), _fail)
    with closing(VirtualLoop()) as loop:
        cell, clock, proposals = Cell(), loop.clock(), []
        replica = Replica(SchedulerSpec("volcano", config=read_configuration(source)))
        engine = VolcanoEngine(Host(Context(None, clock, 1), replica, cell, Random(1), lambda: None))
        for index, each in enumerate(nodes, 1):
            raw = _named("Node", name := f"n{index}", node(each) if isinstance(each, str) else each)
            cell.set_node(name, parse_node(merge_patch(raw, {"metadata": {"labels": {"host": name}}})))
        _submit(
            engine.cache, cell, groups, {raw["spec"]["queue"]: queue() for raw, _ in groups.values()} | (queues or {})
        )
        pending = [job for job in engine.cache.jobs.values() if job.phase == "Pending"]

        async def work():
            proposals.append(await engine.decide(View(cell, 0.0)))

        with loop.running():
            clock.spawn(work())
        loop.run(loop.now)
    return Outcome(
        " ".join(sorted(f"{each.name}:{name}" for each, name in proposals[0].placements())),
        " ".join(sorted(write.name for write in proposals[0].writes if write.verb == "delete")),
        " ".join(job.key.partition("/")[2] for job in pending if job.phase != "Pending"),
    )


def obj(kind, name, **spec):
    version = "batch.volcano.sh/v1alpha1" if kind == "Job" else "scheduling.volcano.sh/v1beta1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def role(name, replicas, duration="10s", exit_code=None, **more):
    a_pod = builders.pod(name, cpu=1, duration=duration, metadata={"annotations": {"schedlab/exit-code": exit_code}})
    return {"name": name, "replicas": replicas, "template": builders.template_of(a_pod), **more}


def running(cluster):
    return sorted(each["metadata"]["name"] for each in cluster.list("pods") if each["status"]["phase"] == "Running")


def _submit(cache, cell, groups, queues):
    cache.set_priorities([{"metadata": {"name": f"p{value}"}, "value": value} for value in range(10)])
    for name, each in queues.items():
        cache.queue_changed(None, _named("Queue", name, each))
    for name, (raw, pods) in groups.items():
        cache.group_changed(None, _named("PodGroup", name, raw, namespace="default"))
        for index, each in enumerate(pods, 1):
            member = merge_patch(each, {"metadata": {"annotations": {"scheduling.k8s.io/group-name": name}}})
            parsed = parse_pod(_named("Pod", f"{name}{index}", member, namespace="default"))
            cell.observe(parsed.uid, parsed)
            cache.pod_changed(parsed.uid, parsed)


def _named(kind, name, obj, **more):
    metadata = {"name": name, "uid": name, "creationTimestamp": LONG_AGO, **more}
    return merge_patch({"apiVersion": "v1", "kind": kind, "metadata": metadata}, obj)


def _fail(field, cause):
    raise AssertionError(f"{field.place}: {cause}")
