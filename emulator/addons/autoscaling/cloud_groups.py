"""Finds the Cluster Autoscaler's node groups among a dump's nodes, and reads `clusterAutoscaler.nodeGroups`."""

from collections import Counter, defaultdict
from fnmatch import fnmatchcase

from apiserver.model.core.node import ZONE_LABEL, Node
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.objects import Labels
from emulator.scenario.node_templates import fresh_copy, name_prefix
from emulator.scenario.sections.node_groups import MAX_GROUP_SIZE
from emulator.scenario.source import Source
from emulator.spec.node_group import PROVISION_SECONDS, NodeGroup, pool_of

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_LEAST_MAXIMUM = 10


def read_cloud_groups(section: Field, source: Source) -> list[NodeGroup]:
    """Return a group for each pool of the manifests' nodes. `section` has their settings, by name or by pattern."""
    pools: dict[str, list[Node]] = defaultdict(list)
    taken = {group.name for group in source.node_groups}
    for node in source.manifest_nodes:
        if (pool := pool_of(node.labels)) and pool not in taken and node.labels.keys().isdisjoint(_CONTROL_PLANE):
            pools[pool].append(node)
    entries = dict(section.items())
    for pattern, entry in entries.items():
        if pattern in taken:
            entry.fail("is a pool with `autoscale`. Set its bounds there")
        if not any(fnmatchcase(pool, pattern) for pool in pools):
            hint = suggestion(pattern, list(pools)) if pools else "No node of `manifests` has a cloud's label for one."
            entry.fail(f"no such pool. {hint}")
    groups = []
    for pool, nodes in sorted(pools.items()):
        own = pool if pool in entries else next((each for each in entries if fnmatchcase(pool, each)), pool)
        if isinstance((entry := section[own]).value, dict):
            groups.append(_group(pool, nodes, entry))
        elif entry.flag(True):
            groups.append(_group(pool, nodes, Field({}, entry.source, entry.line, entry.path)))
    return groups


def _group(name: str, nodes: list[Node], entry: Field) -> NodeGroup:
    """A dump does not say what the cloud's bounds are. By default, a group may shrink to one node, and may double."""
    entry.only("min", "max", "provisionTime", "priority")
    least = entry["min"].integer(min(1, entry["max"].integer(1)), most=MAX_GROUP_SIZE)
    usual = min(max(2 * len(nodes), _LEAST_MAXIMUM, least), MAX_GROUP_SIZE)
    most = entry["max"].integer(usual, least=least, most=MAX_GROUP_SIZE)
    by_zone = {zone: _zone_labels(node.labels) for node in nodes if (zone := node.labels.get(ZONE_LABEL))}
    sizes = Counter(map(_size, nodes))
    sample = fresh_copy(max(nodes, key=lambda node: sizes[_size(node)]).raw, f"{name_prefix(name)}-0")
    seconds, priority = entry["provisionTime"].duration(PROVISION_SECONDS), entry["priority"].integer(0)
    return NodeGroup(name, least, most, seconds, priority, sorted(by_zone), sample, by_zone)


def _size(node: Node) -> tuple[int, int]:
    """Return the node's CPU and its memory in GiB, as machines of one type differ by a few pages."""
    return node.allocatable.get("cpu", 0), round(node.allocatable.get("memory", 0) / 2**30)


def _zone_labels(labels: Labels) -> Labels:
    """Storage drivers and clouds name the zone under keys of their own, such as `topology.ebs.csi.aws.com/zone`."""
    return {key: value for key, value in labels.items() if key.rpartition("/")[2] in ("zone", "zone-id")}
