"""Brings a real cluster to a scenario's time 0."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from apiserver.client.client import Client
from apiserver.model import kinds, requests
from apiserver.model.bootstrap import SYSTEM_NAMESPACES, SYSTEM_PRIORITIES
from apiserver.model.input.fields import InputError
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.requests import Reply, Request
from emulator.spec.scenario import Scenario

POD_OWNERS = (kinds.JOBS, kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.DAEMON_SETS, kinds.STATEFUL_SETS)

PROBE_NAMESPACE, PROBE = "kube-public", "schedlab-probe"
_POLL_SECONDS = 0.05
_OLDER_LABELS = {"kubernetes.io/os": "beta.kubernetes.io/os", "kubernetes.io/arch": "beta.kubernetes.io/arch"}


class Setup(NamedTuple):
    """The scenario's first objects, grouped by when they can be created."""

    nodes: list[Request]
    passive: list[Request]  # no scheduler or controller starts work because of these
    bound_pods: list[Request]
    active: list[Request]  # a scheduler or a controller would act on these, so they wait for time 0


def setup_of(scenario: Scenario) -> Setup:
    setup = Setup([], [], [], [])
    for request in scenario.setup:
        if request.resource == kinds.NODES:
            setup.nodes.append(replace(request, body=as_registered(request.body)))
        elif request.resource == kinds.PODS:
            (setup.bound_pods if request.body["spec"].get("nodeName") else setup.active).append(request)
        elif request.resource != kinds.CLUSTER_SETTINGS:
            (setup.active if request.resource in POD_OWNERS else setup.passive).append(request)
    return setup


def as_registered(node: Obj) -> Obj:
    """Return the node with the beta labels that a real kubelet sets too.

    The node controller would otherwise patch every node to add them.
    """
    labels = node["metadata"].get("labels") or EMPTY
    older = {old: labels[new] for new, old in _OLDER_LABELS.items() if new in labels}
    registered: Obj = merge_patch(node, {"metadata": {"labels": older, "uid": None}})
    return registered


async def send_all(client: Client, writes: list[Request]) -> None:
    """Send all the writes. Raises InputError for the first one that the API server refuses."""
    for reply in await asyncio.gather(*map(client.send, writes)):
        if not reply.ok:
            raise InputError(f"kube-apiserver refuses one of the scenario's objects: {reply.body['message']}")


async def await_system_objects(client: Client) -> None:
    """Wait for the system namespaces and priority classes, which the API server creates after it has begun to serve."""
    for resource, names in ((kinds.NAMESPACES, SYSTEM_NAMESPACES), (kinds.PRIORITY_CLASSES, SYSTEM_PRIORITIES)):
        for name in names:
            await _until(client, Request("get", resource, "", name), lambda reply: reply.ok)


async def await_controllers(client: Client, passive: list[Request]) -> None:
    """Wait until kube-controller-manager's controllers are at work.

    The program does not say when its caches are filled. So each controller is given an object that asks for no pod, and
    is at work once it has written that object's status. The garbage collector then removes those objects.
    """
    await asyncio.gather(*(_probe(client, resource) for resource in POD_OWNERS))
    await client.call(Request("deletecollection", kinds.EVENTS, PROBE_NAMESPACE))
    for quota in (each for each in passive if each.resource == kinds.RESOURCE_QUOTAS):
        # Admission refuses pods until the quota's use has been counted.
        await _until(client, Request("list", quota.resource, quota.namespace), _are_counted)


async def _probe(client: Client, resource: str) -> None:
    labels = {PROBE: resource}
    pod = {"containers": [{"name": "main", "image": "none"}], "nodeSelector": labels}
    spec: Obj = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    if resource == kinds.JOBS:
        spec = {"suspend": True, "template": {"spec": pod | {"restartPolicy": "Never"}}}
    elif resource != kinds.DAEMON_SETS:
        spec["replicas"] = 0
    probe = {"metadata": {"name": PROBE, "namespace": PROBE_NAMESPACE}, "spec": spec}
    stored, look = (
        await client.call(requests.create(resource, probe)),
        Request("get", resource, PROBE_NAMESPACE, PROBE),
    )
    await _until(client, look, lambda reply: reply.result()["status"] != stored["status"])
    await client.call(requests.delete(resource, stored, propagation="Foreground"))
    await _until(client, look, lambda reply: reply.code == 404)


def _are_counted(quotas: Reply) -> bool:
    return all(each["status"].get("used") or not each["spec"].get("hard") for each in quotas.result()["items"])


async def _until(client: Client, request: Request, holds: Callable[[Reply], bool]) -> None:
    while not holds(await client.send(request)):
        await asyncio.sleep(_POLL_SECONDS)
