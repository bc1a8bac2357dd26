"""Turns a fault's target into the processes or nodes that it strikes."""

from random import Random
from typing import NamedTuple

from apiserver.client.client import Client
from apiserver.model.core.node import ZONE_LABEL, parse_node
from apiserver.model.emulation.fault import NODE_KINDS, Fault, Target
from apiserver.model.input.fields import suggestion
from apiserver.model.kinds import LEASES, NODES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from emulator.spec.process_names import API_SERVER, ETCD
from schedulers.concurrency import models_where
from schedulers.process.deployment import LeaderGroup
from schedulers.process.election import process_of

_MOST_NAMES_SUGGESTED = 20
_OLD_ZONE_LABEL = "failure-domain.beta.kubernetes.io/zone"
_STANDBY = "/standby-"


class RefusedError(Exception):
    """A fault cannot strike. The message says why."""


class ResolvedTarget(NamedTuple):
    """One target of a strike, with the processes or nodes that it stands for."""

    target: Target  # a specific target, never `random` or a pattern
    processes: list[str]
    nodes: list[str]
    handover: float = 0.0  # how long a standby may take to step in


class Targets:
    """Looks up faults' targets among the run's processes and the cluster's nodes."""

    def __init__(self, client: Client, processes: list[str], groups: list[LeaderGroup], outsiders: list[str]) -> None:
        self._client, self._processes, self._groups, self._outsiders = client, processes, groups, outsiders

    async def resolve(self, fault: Fault, random: Random) -> list[ResolvedTarget]:
        """Return the targets of the fault's next strike. Raises RefusedError if there is none."""
        target = fault.target
        if target.kind in NODE_KINDS:
            groups = node_groups(target.kind, (await self._client.call(Request("list", NODES)))["items"])
            return [
                ResolvedTarget(Target(target.kind, name), [], groups[name])
                for name in _pick(fault, list(groups), random)
            ]
        if target.kind == "scheduler":
            refuse_outsider(target, self._outsiders)
            names = _pick(fault, scheduler_names(self._groups, target.is_random), random)
            return [await self._resolve_scheduler(name) for name in names]
        if target.kind not in (API_SERVER, ETCD, *self._processes):
            models = " or ".join(models_where(lambda traits: traits.uses_offers))
            raise RefusedError(f"there is no {target.kind}: only the {models} model has one")
        return [ResolvedTarget(target, [target.kind], [])]

    async def _resolve_scheduler(self, name: str) -> ResolvedTarget:
        active, _, standby = name.partition(_STANDBY)
        groups = [group for group in self._groups if active in group.names]
        processes = [group.processes[1 + int(standby)] if standby else await self._leader(group) for group in groups]
        elections = [group.election for group in groups if group.election]
        handover = max((each.lease_duration + each.retry_period for each in elections), default=0.0)
        return ResolvedTarget(Target("scheduler", name), processes, [], handover)

    async def _leader(self, group: LeaderGroup) -> str:
        if group.election is None or len(group.processes) == 1:
            return group.processes[0]
        reply = await self._client.send(Request("get", LEASES, group.election.namespace, group.election.lease))
        holder = process_of(reply.body) if reply.ok else ""
        return holder if holder in group.processes else group.processes[0]


def refuse_outsider(target: Target, outsiders: list[str]) -> None:
    if target.name in outsiders:
        raise RefusedError(f"this run does not own {target}: it is external, and somebody else starts it")


def scheduler_names(groups: list[LeaderGroup], for_random: bool = False) -> list[str]:
    """Return the names that may follow `scheduler/`. With `for_random`, return only those of active replicas."""
    if for_random:
        return [replica.name for group in groups for replica in group.replicas]
    standbys = [
        f"{name}{_STANDBY}{n}" for group in groups for name in group.names for n in range(len(group.processes) - 1)
    ]
    return list(dict.fromkeys([*(name for group in groups for name in group.names), *standbys]))


def node_groups(kind: str, nodes: list[Obj]) -> dict[str, list[str]]:
    """Return, for each name of this kind of target, the nodes that the name stands for."""
    if kind == "gpu":
        with_gpus = ((node.name, node.gpus) for node in map(parse_node, nodes) if node.gpus)
        return {f"{name}/{index}": [name] for name, gpus in with_gpus for index in range(len(gpus.healthy))}
    groups: dict[str, list[str]] = {}
    for metadata in (node["metadata"] for node in nodes):
        labels = metadata.get("labels") or EMPTY
        if name := labels.get(ZONE_LABEL) or labels.get(_OLD_ZONE_LABEL) if kind == "zone" else metadata["name"]:
            groups.setdefault(name, []).append(metadata["name"])
    return groups


def matching(target: Target, names: list[str]) -> list[str]:
    """Return the names that the target matches. Raises RefusedError if there is none."""
    if target.name in names:
        return [target.name]
    if target.is_random and (found := sorted(filter(target.matches, names))):
        return found
    noun = "node" if target.kind == "kubelet" else target.kind
    hint = suggestion(target.name, names)
    if hint.startswith("Known") and len(names) > _MOST_NAMES_SUGGESTED:
        hint = f"Known: {', '.join(names[:3])} and {len(names) - 3:,} more."
    raise RefusedError(f"there is no {noun} {'like ' if target.is_random else ''}{target.name!r}. {hint}")


def _pick(fault: Fault, names: list[str], random: Random) -> list[str]:
    found = matching(fault.target, names)
    return random.sample(found, min(fault.count, len(found)))
