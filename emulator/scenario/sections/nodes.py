"""Reads the `nodes:` section, and turns its pools and traces into Node objects."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from msgspec.structs import replace

from apiserver.model.core.node import HOSTNAME_LABEL, POOL_LABEL, TAINT_EFFECTS, ZONE_LABEL, Node, parse_node
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.names import key_fault, label_value_fault, subdomain_fault
from apiserver.model.values.quantity import GPU, Resources
from emulator.scenario.names import is_name, read_name
from emulator.scenario.node_status import NODE_INFO, NODE_STATUS
from emulator.scenario.sections.devices import devices_annotation
from emulator.scenario.sections.kubelet import node_resources, read_kubelet
from emulator.scenario.sections.node_groups import pool_annotations, pool_size, read_group
from emulator.scenario.source import Source
from emulator.spec.node_group import NodeGroup
from kubelet.admission.host_features import OS_LABEL
from kubelet.config import CONFIG_ANNOTATION

MAX_NODES = 200_000

_KEYS = (
    *("name", "count", "capacity", "devices", "zones", "labels", "taints"),
    *("trace", "config", "kubelet", "swap", "autoscale", "price"),
)
_BUILT_IN_RESOURCES = ("cpu", "memory", "pods", "ephemeral-storage")
_PLATFORM = {OS_LABEL: NODE_INFO["operatingSystem"], "kubernetes.io/arch": NODE_INFO["architecture"]}

Member = tuple[Field, Resources, Labels, bool]  # a node's name, own capacity and own labels, and whether it is cordoned


def read_nodes(section: Field, source: Source) -> list[Obj]:
    pools, total = [pool.only(*_KEYS) for pool in section.entries()], 0
    for pool in pools:  # the limit is checked before any node is built
        total += 0 if _listing(pool) else pool_size(pool, MAX_NODES)
        check_node_count(total, pool)
    nodes: dict[str, Obj] = {}
    for pool in pools:
        for named, node in _read_pool(pool, source):
            name = node["metadata"]["name"]
            if nodes.setdefault(name, node) is not node:
                named.fail(f"there is a node named {name!r} already. Rename the node or its pool")
        check_node_count(len(nodes), pool)
    return list(nodes.values())


def pools_of_slurm(document: Field, source: Source) -> Field | None:
    """Return a pool of the nodes in the first slurm.conf that has any, for a scenario with no other source of nodes."""
    if any(document[key].given for key in ("nodes", "manifests", "replay")):
        return None
    for config in (each["config"] for each in document["schedulers"].entries() if each["engine"].value == "slurm"):
        from emulator.scenario.traces import slurm_nodes  # imported late, as it loads the engine

        if slurm_nodes.has_nodes(config, source):
            return Field([Field({"config": config}, config.source, config.line)], config.source, config.line)
    return None


def check_node_count(count: int, blamed: Field) -> None:
    if count > MAX_NODES:
        blamed.fail(f"the cluster would have more nodes than the limit of {MAX_NODES:,}")


def parse_pool_nodes(raws: list[Obj]) -> list[Node]:
    """Parse the pools' nodes. Nodes of one size in a pool share their status, so it is parsed once."""
    nodes, alike = [], dict[int, Node]()
    for raw in raws:
        if like := alike.get(id(raw["status"])):
            nodes.append(replace(like, name=raw["metadata"]["name"], labels=raw["metadata"]["labels"], raw=raw))
        else:
            nodes.append(alike.setdefault(id(raw["status"]), parse_node(raw)))
    return nodes


def read_groups(section: Field, source: Source) -> list[NodeGroup]:
    pools = (pool for pool in section.entries() if pool["autoscale"].given)
    return [read_group(pool, next(_read_pool(pool, source, count=1))[1]) for pool in pools]


def resource_fields(field: Field) -> Iterator[tuple[str, Field]]:
    for name, amount in field.items():
        if name not in _BUILT_IN_RESOURCES and "/" not in name and not name.startswith("hugepages-"):
            known = suggestion(name, (*_BUILT_IN_RESOURCES, GPU))
            amount.fail(f"unknown resource. An extended resource needs a domain, as in example.com/{name}. {known}")
        yield _checked(amount, name, key_fault), amount


def read_resources(field: Field) -> Resources:
    return {name: amount.amount(name) for name, amount in resource_fields(field)}


def _read_pool(pool: Field, source: Source, count: int = 0) -> Iterator[tuple[Field, Obj]]:
    name = read_name(pool["name"], {"trace": "trace", "config": "slurm"}.get(_listing(pool)))
    capacity, labels = read_resources(pool["capacity"]), read_labels(pool["labels"])
    zones = [_checked(zone, zone.text(), label_value_fault) for zone in pool["zones"].entries()]
    config, config_fields = read_kubelet(pool, source)
    spec = {"taints": taints} if (taints := _read_taints(pool)) else {}
    notes = pool_annotations(pool) | ({CONFIG_ANNOTATION: json.dumps(config_fields)} if config_fields else {})
    notes |= devices_annotation(pool)
    annotations = {"annotations": notes} if notes else {}
    swap = {"swap": {"capacity": pool["swap"].amount("memory")}} if pool["swap"].given else {}
    reported = NODE_STATUS | {"nodeInfo": NODE_INFO | swap}
    statuses: dict[tuple[tuple[str, int], ...], Obj] = {}
    for index, (named, own_capacity, own_labels, is_closed) in enumerate(_members(pool, name, source, count)):
        if not is_name(node_name := named.value or "") or "." in node_name:
            node_name = _checked(named, read_name(named), subdomain_fault)
        zone = {ZONE_LABEL: zones[index % len(zones)]} if zones else {}
        given = {HOSTNAME_LABEL: node_name, **_PLATFORM, POOL_LABEL: name, **zone, **own_labels}
        if own_capacity or not index:
            source.offered.update(own_capacity, own_labels, capacity, labels)
        if (size := tuple(own_capacity.items())) not in statuses:
            statuses[size] = node_resources(own_capacity | capacity, config, pool["kubelet"]) | reported
        metadata = {"name": node_name, "labels": given | labels, **annotations}
        own_spec = spec | {"unschedulable": True} if is_closed else spec
        node = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": own_spec, "status": statuses[size]}
        yield named, node


def _listing(pool: Field) -> str:
    """Return the key that lists the pool's nodes one by one, or an empty string for a pool of equal nodes."""
    if pool["trace"].given and pool["config"].given:
        pool["config"].fail("a pool has either `trace` or `config`. Make two pools")
    return next((key for key in ("trace", "config") if pool[key].given), "")


def _listed_members(pool: Field, source: Source) -> Iterator[Member]:
    from emulator.scenario.traces import alibaba, parquet, slurm_nodes  # imported late, as most runs have plain pools

    if pool["config"].given:
        return slurm_nodes.read_nodes(pool["config"], source)
    text = parquet.read_table_text(path := source.path(pool["trace"]), pool["trace"])
    if re.search(r"^\s*NodeName=", text, re.MULTILINE | re.IGNORECASE):
        pool["trace"].fail(f"{path} is a slurm.conf. Give it as the pool's `config`")
    return ((*each, False) for each in alibaba.read_nodes(text, path, partial(source.warn, pool["trace"])))


def _members(pool: Field, name: str, source: Source, count: int) -> Iterable[Member]:
    if key := _listing(pool):
        rows = list(islice(_listed_members(pool, source), MAX_NODES + 1))
        return rows[: pool["count"].integer(len(rows))] if rows else pool[key].fail("has no nodes")
    pool["capacity"].required()
    count = count or pool_size(pool, MAX_NODES)
    return ((Field(f"{name}-{index}", pool.source, pool.line, pool.path), {}, {}, False) for index in range(count))


def _read_taints(pool: Field) -> list[Obj]:
    """Return the pool's own taints, and those that its kubelets register with. A taint may be in both lists."""
    taints: list[Obj] = []
    for field in (pool["taints"], pool["kubelet"]["registerWithTaints"]):
        taints += [taint for taint in map(_read_taint, field.entries()) if taint not in taints]
        if len({(taint["key"], taint["effect"]) for taint in taints}) < len(taints):
            field.fail("two taints have the same key and effect. Remove one of them")
    return taints


def _read_taint(field: Field) -> Obj:
    """Read a taint, given as an object or as kubectl's `key=value:Effect`."""
    if isinstance(field.value, str):
        pair, _, effect = field.value.rpartition(":")
        key, _, value = pair.partition("=")
        parts = {"key": key or None, "value": value, "effect": effect}
        field = Field(
            {k: Field(v, field.source, field.line) for k, v in parts.items()}, field.source, field.line, field.path
        )
    taint = {"key": field.only("key", "value", "effect")["key"].text(), "effect": field["effect"].choice(TAINT_EFFECTS)}
    _checked(field["key"], taint["key"], key_fault)
    value = _checked(field["value"], field["value"].text(""), label_value_fault)
    return taint | {"value": value} if value else taint


def read_labels(field: Field) -> Labels:
    return {
        _checked(value, key, key_fault): _checked(value, value.text(""), label_value_fault)
        for key, value in field.items()
    }


def _checked(field: Field, text: str, fault_in: Callable[[str], str | None]) -> str:
    return field.fail(f"{text!r}: {fault}") if (fault := fault_in(text)) else text
