"""Finds, for each node, the smallest changes that would let an unschedulable pod fit there."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Node, NodeTerm
from apiserver.model.devices.objects import Claim
from apiserver.model.values.listing import first_few
from apiserver.model.values.quantity import GPU, counts_bytes, format_amount
from apiserver.model.values.selectors import Requirement
from schedulers.engines.kube.api import AttemptError, Cycle, Diagnosis, Handle, NodeInfo, Nodes, Status, unresolvable
from schedulers.engines.kube.framework.cycle import NodeFilter
from schedulers.engines.kube.framework.runtime.calls import ask
from schedulers.engines.kube.framework.runtime.dry_run import dry_run_on
from schedulers.engines.kube.plugins.resources.dynamic_resources import NO_DEVICES, DynamicResources, PodClaims
from schedulers.engines.kube.plugins.resources.node_resources_fit import NO_GPU_WITH_ROOM

_MAX_NAMED_PODS = 3
_MEBIBYTE = 2**20


class Change(NamedTuple):
    """One change to the pod or to the cluster, in words."""

    text: str
    size: float = 1.0  # ranks the remedies; for a lowered request it is the fraction that is cut


class Remedy(NamedTuple):
    """All the changes that would let the pod fit one node."""

    node: str  # empty if the changes apply to every node
    changes: list[Change]

    @property
    def size(self) -> tuple[int, float]:
        return len(self.changes), sum(change.size for change in self.changes)


def remedies_for(cycle: Cycle, diagnosis: Diagnosis, handle: Handle) -> list[Remedy]:
    """Return a remedy for each node, smallest first. Unlike a cycle, this goes on past a node's first refusal."""
    if not diagnosis.node_count:
        return [Remedy("", [Change("add a node")])]
    if diagnosis.at_pre_filter:
        return [Remedy("", [_generic_change(diagnosis.refusals[0].plugin, diagnosis.refusals[0].status)])]
    first, remedies = diagnosis.by_row(), []
    for node in Nodes.of(cycle.cell):
        nominees = handle.index.nominations.ahead_of(cycle.pod, node.name)
        changes: list[Change] = []
        with dry_run_on(cycle, node, ()) as dry_run:
            for nominee in nominees:
                dry_run.add(nominee)
            for plugin in cycle.filters:
                if status := _verdict(plugin, cycle, dry_run.node):
                    changes += list(_CHANGES.get(plugin.name, _nothing)(cycle, plugin, dry_run.node, status)) or [
                        _generic_change(plugin.name, status)
                    ]
            for nominee in nominees:
                dry_run.remove(nominee)
        remedies.append(Remedy(node.name, changes or [_generic_change(*first[node.row])]))
    return sorted(remedies, key=lambda remedy: (remedy.size, remedy.node))


def _verdict(plugin: NodeFilter, cycle: Cycle, node: NodeInfo) -> Status | None:
    """Ask a filter about a node that a cycle may never have shown it. An error there is one more thing to remedy."""
    try:
        return ask(plugin, "Filter", plugin.filter, cycle, node)
    except AttemptError as error:
        return unresolvable(str(error))


def _generic_change(plugin: str, status: Status) -> Change:
    return Change(f"satisfy {plugin} ({status.message or 'it gives no reason'})", 2.0)


def _nothing(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    return iter(())


def _resources(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    for resource, amount in cycle.shape.requests.items():
        free = info.allocatable.get(resource, 0) - info.load.used.get(resource, 0)
        if resource == "pods" and free < 1:
            yield Change(f"move {1 - free} pod(s) off the node, which takes {info.allocatable.get('pods', 0)}")
        elif resource == GPU and _lacks_a_share(cycle, info, status):
            yield _smaller_share(cycle, info)
        elif f"Insufficient {resource}" in status.reasons:
            if counts_bytes(resource) and free > _MEBIBYTE:
                free -= free % _MEBIBYTE
            asked, short = format_amount(resource, amount), format_amount(resource, amount - free)
            if free > 0:
                text = f"lower its {resource} request from {asked} to {format_amount(resource, free)}"
                yield Change(text, 1 - free / amount)
            else:
                verb = "free" if amount <= info.allocatable.get(resource, 0) else "add"
                yield Change(f"{verb} {short} of {resource} on the node, or drop its request for {asked}", 1.5)


def _lacks_a_share(cycle: Cycle, info: NodeInfo, status: Status) -> bool:
    """Return whether the node's GPUs are too full one by one. For whole GPUs on unshared devices, the total tells."""
    assert cycle.shape.gpu
    if NO_GPU_WITH_ROOM.message in status.reasons:
        return True
    is_shared = not cycle.shape.gpu.is_whole or any(free % WHOLE for free in info.free_gpus())
    return f"Insufficient {GPU}" in status.reasons and is_shared and bool(info.allocatable.get(GPU))


def _smaller_share(cycle: Cycle, info: NodeInfo) -> Change:
    request, gpus = cycle.shape.gpu, info.node.gpus if info.node else None
    assert request
    free = sorted(info.free_gpus(), reverse=True)
    state = f"the node's GPUs have {', '.join(map(str, info.free_gpus()))} thousandths free"
    if gpus and request.mebibytes > gpus.memory:
        return Change(f"lower its GPU memory from {request.mebibytes} MiB to the {gpus.memory} MiB of one device", 1.5)
    if gpus and not request.others and request.devices <= len(free) and (most := free[request.devices - 1]):
        asked = request.share_of(gpus.memory)
        return Change(f"lower its share of a GPU from {asked} to {most} thousandths, as {state}", 1 - most / asked)
    return Change(f"free or add a GPU, as {state}", 1.5)


def _cordon(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    yield Change("uncordon the node")


def _taints(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    assert info.node
    for taint in info.node.untolerated(cycle.shape.tolerations, "NoSchedule", "NoExecute"):
        if not (taint == UNSCHEDULABLE_TAINT and info.node.unschedulable):
            yield Change(f"tolerate the taint {taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}")


def _labels(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    node, affinity = info.node, cycle.shape.node_affinity
    assert node
    for requirement in _unmet(NodeTerm(affinity.selector, ()), node):
        yield Change(f"drop {requirement.key}={requirement.values[0]} from its nodeSelector, or label the node so")
    for key, operator, values in min((_unmet(term, node) for term in affinity.terms or ()), key=len, default=[]):
        rule = f"{key} {operator} {', '.join(values)}".rstrip()
        yield Change(f"drop `{rule}` from its required node affinity, or label the node to match")


def _unmet(term: NodeTerm, node: Node) -> list[Requirement]:
    fields = [each for each in term.fields if not each.matches({"metadata.name": node.name})]
    return [each for each in term.labels if not each.matches(node.labels)] + fields


def _ports(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    for port in cycle.shape.ports:
        if holders := [pod.key for pod in info.pods.values() if any(map(port.clashes, pod.shape.ports))]:
            yield Change(f"change its hostPort {port.port}, which {holders[0]} holds")


def _spread(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    for skew in cycle.state[plugin]:
        key, allowed = skew.constraint.term.topology_key, skew.constraint.max_skew
        if key not in info.labels:
            yield Change(f"give the node a {key} label, which its spread constraint needs")
        elif (needed := int(skew.counts[skew.topology.of_row[info.row]] + skew.offset)) > allowed:
            yield Change(f"raise maxSkew over {key} from {allowed} to {needed}", 1 - allowed / needed)


def _pod_affinity(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    topology_index = cycle.cell.topology_index
    if "anti-affinity" not in status.message:
        yield Change("make its required pod affinity a preference, or run a pod that it wants in the node's domain")
    for rules, text in (
        (topology_index.avoided_by(cycle.pod), "make its required anti-affinity a preference, or move {}"),
        (topology_index.repelling(cycle.pod), "move {}, whose anti-affinity keeps it away"),
    ):
        rivals = {pod.key for key, by in rules if key in info.labels for pod in by.get(info.labels[key], {}).values()}
        if rivals:
            yield Change(text.format(first_few(sorted(rivals), _MAX_NAMED_PODS)))


def _devices(cycle: Cycle, plugin: NodeFilter, info: NodeInfo, status: Status) -> Iterator[Change]:
    assert info.node and isinstance(plugin, DynamicResources)
    state: PodClaims = cycle.state[plugin]
    for key, claim in state.claims.items():
        if not claim.available_on(info.node):
            yield Change(f"deallocate the claim {key}, whose devices the node cannot reach", 1.5)
    if status != NO_DEVICES:
        return
    short = [each for claim in state.to_allocate for each in _short_requests(plugin, claim, info.node)]
    together = "add devices, or drop a matchAttribute: each request can be met on its own, but not all at once"
    yield from short or [Change(together, 1.5)]


def _short_requests(plugin: DynamicResources, claim: Claim, node: Node) -> Iterator[Change]:
    """Yield a change for each request that too few free devices match, by the option that comes closest."""
    for options in claim.requests:
        gaps = []
        for option in options:
            matching = plugin.devices.matching(option, node)
            free = sum(option.admin_access or each.id not in plugin.devices.taken for each in matching)
            wanted = option.wanted or len(matching) or 1
            gaps.append((wanted - free, wanted, len(matching), free, option.name))
        missing, wanted, matched, free, name = min(gaps, key=lambda gap: gap[0])
        if missing > 0:
            verb, counts = "free" if wanted <= matched else "add", f"wants {wanted}; matching {matched}, free {free}"
            yield Change(f"{verb} {missing} device(s) for request {name} of {claim.key} ({counts})", 2 - 1 / missing)


_CHANGES: dict[str, Callable[[Cycle, NodeFilter, NodeInfo, Status], Iterator[Change]]] = {
    "NodeResourcesFit": _resources,
    "NodeUnschedulable": _cordon,
    "TaintToleration": _taints,
    "NodeAffinity": _labels,
    "NodePorts": _ports,
    "PodTopologySpread": _spread,
    "InterPodAffinity": _pod_affinity,
    "DynamicResources": _devices,
}
