"""The Cluster Autoscaler's estimate of the nodes that waiting pods need, and its choice among node groups."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import fsum
from random import Random
from typing import NamedTuple

import yaml

from apiserver.model.core.node import ZONE_LABEL, Node, parse_node
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.named_metrics import PRICE
from apiserver.model.objects import EMPTY
from apiserver.model.values.quantity import parse_resources
from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.spec.node_group import NodeGroup

MAX_NODES_AT_ONCE = 1000
_PRIORITIES = "kube-system/cluster-autoscaler-priority-expander"


class Option(NamedTuple):
    """The nodes that one group would add, and the waiting pods that they would hold."""

    group: NodeGroup
    nodes: list[Node]
    pods: list[Pod]


def estimate(cloud: Cloud, group: NodeGroup, members: list[Node], pods: list[Pod], room: int) -> Option:
    """Pack the pods on at most `room` new nodes by first fit, largest first.

    A new node goes to the emptiest zone in which its pod fits.
    """
    snapshot, size, option = cloud.snapshot, parse_node(group.sample).allocatable, Option(group, [], [])
    room, by_zone = min(room, MAX_NODES_AT_ONCE), Counter(n.labels.get(ZONE_LABEL) for n in members)
    added: set[str] = set()
    unplaceable = set()

    def add_node_for(pod: Pod) -> str | None:
        for zone in sorted(cloud.zones_for(group), key=by_zone.__getitem__):
            node = cloud.new_node(group.name, group.sample, group.labels_in(zone), pod, added)
            with snapshot.trial() as undo:
                cloud.add_to_snapshot(node)
                if snapshot.fits(pod, node.name):
                    undo.clear()
                    added.add(node.name)
                    option.nodes.append(node)
                    by_zone[zone] += 1
                    return node.name
        return None

    with snapshot.trial():
        for pod in sorted(
            pods, key=lambda p: -sum(p.shape.requests.get(r, 0) / (size.get(r) or 1) for r in ("cpu", "memory"))
        ):
            if (pod.shape, pod.job) in unplaceable:
                continue
            name = next((name for name in snapshot.places_for(pod) if name in added), None) if added else None
            if name := name or (add_node_for(pod) if len(added) < room else None):
                snapshot.put(pod, name)
                option.pods.append(pod)
            else:
                unplaceable.add((pod.shape, pod.job))
    return option


def choose(cloud: Cloud, options: list[Option], random: Random) -> Option:
    costs: dict[str, Callable[[Option], float]] = {
        "least-waste": _waste,
        "most-pods": lambda option: -len(option.pods),
        "least-nodes": lambda option: len(option.nodes),
        "price": lambda option: (
            fsum(float(node.annotations.get(PRICE, "inf")) for node in option.nodes) / len(option.pods)
        ),
        "priority": lambda option: -_priority(cloud, option.group),
        "random": lambda _: 0,
    }
    for expander in cloud.supply.rules.expanders:
        least = min(map(costs[expander], options))
        options = [option for option in options if costs[expander](option) == least]
    return random.choice(options)


def _waste(option: Option) -> float:
    capacity = parse_resources(option.group.sample["status"]["capacity"])
    return fsum(
        1 - sum(pod.shape.requests.get(name, 0) for pod in option.pods) / (capacity[name] * len(option.nodes))
        for name in ("cpu", "memory")
        if capacity.get(name)
    )


def _priority(cloud: Cloud, group: NodeGroup) -> float:
    """Return the group's priority from upstream's ConfigMap if that is valid, and otherwise from the pool."""
    if text := (cloud.caches.raw("configmaps", _PRIORITIES) or EMPTY).get("data", EMPTY).get("priorities"):
        with suppress(yaml.YAMLError, AttributeError, TypeError, ValueError, re.error):
            ranks = yaml.safe_load(text).items()
            return max(
                (int(rank) for rank, names in ranks if any(re.search(n, group.name) for n in names)), default=-(2**63)
            )
    return group.priority
