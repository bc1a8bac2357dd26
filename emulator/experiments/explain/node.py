"""`schedlab explain node/NAME`: what keeps the Cluster Autoscaler from removing a node."""

import re

from apiserver.model.core.node import POOL_LABEL, parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.input.fields import InputError, suggestion
from apiserver.model.kinds import DISRUPTION_BUDGETS, kind_of
from apiserver.model.objects import Obj, key_of, parse_timestamp
from emulator.addons.autoscaling.nodes import blockers
from emulator.addons.autoscaling.nodes.blockers import Blocker
from emulator.addons.autoscaling.nodes.cluster_snapshot import ClusterSnapshot
from emulator.addons.autoscaling.supply import VERDICT, ScalingRules
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.cluster_input import LiveCluster, Objects, Warn, objects_of
from emulator.spec.node_group import GROUP
from schedulers.engines.kube.config.configuration import default_configuration
from schedulers.engines.kube.profiles import watched_by


def explain_node(name: str, files: Objects, live: LiveCluster | None, warn: Warn) -> Obj:
    """Return whether the node can be removed and, if not, what blocks its removal."""
    read = [DISRUPTION_BUDGETS, *watched_by(default_configuration())]
    objects, snapshot = objects_of(files, live, read, warn), ClusterSnapshot()
    nodes = {key_of(obj): parse_node(obj) for obj in objects if obj["kind"] == "Node"}
    if (node := nodes.get(name)) is None:
        raise InputError(f"there is no node {name}. {suggestion(name, list(nodes)[:20])}")
    for each in nodes.values():
        snapshot.set_node(each.name, each)
    for obj in objects:
        if obj["kind"] == "Pod":
            snapshot.cell.observe((pod := parse_pod(obj)).uid, pod)
        elif kind := kind_of(obj["apiVersion"], obj["kind"], BUILT_IN.kinds):
            snapshot.set_object(kind.resource, key_of(obj), obj)
    pods, rules, pool = snapshot.pods_on(name), ScalingRules(), node.labels.get(POOL_LABEL)
    now = max(parse_timestamp(obj["metadata"].get("creationTimestamp") or "1971-01-01") for obj in objects)
    budgets = list(snapshot.catalog.all(DISRUPTION_BUDGETS))
    found = [
        *blockers.node_blockers(node, pods, rules, snapshot.devices.utilization(node, pods)),
        *blockers.pod_blockers(pods, budgets, lambda _: True, rules, now),
    ]
    found += map(blockers.no_place, snapshot.vacate([name])[:1])
    least = re.search(r'"min": (\d{1,9})', node.annotations.get(GROUP, ""))
    if pool and not least:
        found.insert(0, Blocker("NotAutoscaled", f"the pool {pool} has no `autoscale`"))
    elif pool and least and sum(each.labels.get(POOL_LABEL) == pool for each in nodes.values()) <= int(least[1]):
        found.append(blockers.at_minimum(pool, int(least[1])))
    listed = [{"reason": each.reason, "message": each.message} for each in found]
    return {"node": name, "removable": not found, "blockers": listed, "autoscaler": node.annotations.get(VERDICT)}


def in_words(found: Obj) -> str:
    lines = [
        f"{found['node']} {'can go' if found['removable'] else 'stays'}, by the Cluster Autoscaler's default rules."
    ]
    lines += [f"  {each['reason']}: {each['message']}" for each in found["blockers"]]
    return "\n".join(lines + [f"The autoscaler last said: {found['autoscaler']}"] * bool(found["autoscaler"]))
