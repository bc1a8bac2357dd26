"""ResourceFlavors, cohorts and ClusterQueues, parsed and linked. All are built anew when one of them changes."""

from collections import Counter, defaultdict
from typing import NamedTuple

from apiserver.model.core.node import Taint, Toleration, parse_tolerations
from apiserver.model.core.shape import Shape
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.quantity import Resources
from apiserver.model.values.selectors import label_selector
from emulator.addons.kueue.api.checks import check_rules, is_provisioning
from emulator.addons.kueue.api.fields import spec_of
from emulator.addons.kueue.api.specs import ClusterQueueSpec, CohortSpec
from emulator.addons.kueue.quota.pending import PendingWorkloads
from emulator.addons.kueue.quota.tree import QuotaNode
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.conditions import holds


class Flavor(NamedTuple):
    """A ResourceFlavor, with the levels of its Topology."""

    name: str
    labels: Labels
    taints: tuple[Taint, ...]
    tolerations: tuple[Toleration, ...]
    topology: str
    levels: tuple[str, ...]  # of its topology, if that exists
    spec: Obj


class ClusterQueue(QuotaNode):
    """A leaf of the quota tree, with its pending workloads and those that hold its quota."""

    def __init__(self, raw: Obj) -> None:
        self.spec: ClusterQueueSpec = spec_of(raw)
        super().__init__(raw["metadata"]["name"], self.spec)
        self.namespaces = label_selector(self.spec.namespace_selector)
        self.is_strict = self.spec.queueing_strategy == "StrictFIFO"
        self.flavors: dict[str, list[Flavor]] = {}  # by resource. The resources of a group share one list
        self.has_topology = self.only_topology = False
        self.inactive: tuple[str, str] | None = None  # the reason and the message, if the queue is inactive
        self.waiting = PendingWorkloads()
        self.reserving: dict[Workload, None] = {}
        self.priorities: Counter[int] = Counter()  # of the workloads that hold quota
        self.pod_requests: dict[Shape, Resources] = {}  # what one pod takes of the quota
        self.checks: dict[str, set[str]] = {}  # the flavors to which each admission check applies
        self.provisioned_flavors: set[str] = set()  # those that have a check with a ProvisioningRequest

    def resolve(self, flavors: dict[str, Flavor], checks: dict[str, Obj], has_cycle: bool) -> None:
        """Look up the queue's flavors and admission checks, and work out whether the queue is active."""
        named = [each.name for group in self.spec.resource_groups for each in group.flavors]
        found = [flavors[name] for name in named if name in flavors]
        for group in self.spec.resource_groups:
            listed = [flavors[each.name] for each in group.flavors if each.name in flavors]
            self.flavors.update(dict.fromkeys(group.covered_resources, listed))
        self.has_topology = any(flavor.topology for flavor in found)
        self.only_topology = self.has_topology and all(flavor.topology for flavor in found)
        faults = [("Stopped", "is stopped")] if self.spec.stop_policy != "None" else []
        if missing := [name for name in named if name not in flavors]:
            faults.append(("FlavorNotFound", f"references missing ResourceFlavor(s): {','.join(missing)}"))
        faults += self._resolve_checks(checks, named)
        faults += [
            ("TopologyNotFound", f'there is no Topology "{flavor.topology}" for TAS flavor "{flavor.name}"')
            for flavor in found
            if flavor.topology and not flavor.levels
        ]
        if has_cycle:
            faults.append(("Unknown", "its cohort has a cycle"))
        if faults:
            self.inactive = faults[0][0], f"Can't admit new workloads: {', '.join(text for _, text in faults)}."

    def _resolve_checks(self, checks: dict[str, Obj], flavors: list[str]) -> list[tuple[str, str]]:
        self.checks = {
            rule.name: set(rule.on_flavors or flavors) for rule in check_rules(self.spec.admission_checks_strategy)
        }
        for name in self.checks.keys() & checks.keys():
            if is_provisioning(checks[name]):
                self.provisioned_flavors |= self.checks[name]
        missing = sorted(self.checks.keys() - checks.keys())
        inactive = sorted(name for name in self.checks if name in checks and not holds(checks[name], "Active"))
        return [
            (reason, f"references {state} AdmissionCheck(s): {','.join(names)}")
            for reason, state, names in (
                ("AdmissionCheckNotFound", "missing", missing),
                ("AdmissionCheckInactive", "inactive", inactive),
            )
            if names
        ]


class Hierarchy:
    """All of a cluster's flavors, and its trees of cohorts and ClusterQueues."""

    def __init__(self, queues: Obj, cohorts: Obj, flavors: Obj, topologies: Obj, checks: Obj) -> None:
        """Each argument has the objects of one kind, by name."""
        self.flavors = {name: _flavor(raw, topologies) for name, raw in flavors.items()}
        self.queues = {name: ClusterQueue(queues[name]) for name in sorted(queues)}
        self.cohorts: dict[str, QuotaNode] = {}
        self._specs: dict[str, CohortSpec] = {name: spec_of(raw) for name, raw in cohorts.items()}
        for name in sorted(cohorts):
            self._cohort(name)
        for queue in self.queues.values():
            cohort = self._cohort(queue.spec.cohort_name)
            queue.resolve(self.flavors, checks, has_cycle=bool(queue.spec.cohort_name) and cohort is None)
            _link(queue, cohort)
        for node in (*self.cohorts.values(), *self.queues.values()):
            if node.parent is None:
                node.add_up()
        self.has_checks = any(queue.checks for queue in self.queues.values())
        self.members: dict[QuotaNode, list[ClusterQueue]] = defaultdict(list)  # by the root of their tree
        for queue in self.queues.values():
            self.members[queue.root].append(queue)

    def _cohort(self, name: str | None) -> QuotaNode | None:
        """Return the cohort, linked to its ancestors. Return None without a name, or if its parents form a cycle."""
        path: dict[str, CohortSpec] = {}
        while name and name not in self.cohorts:
            if name in path:
                return None
            path[name] = self._specs.get(name) or CohortSpec()
            name = path[name].parent_name
        parent = self.cohorts.get(name or "")
        for each, spec in reversed(path.items()):
            _link(node := QuotaNode(each, spec), parent)
            parent = self.cohorts[each] = node
        return parent


def _link(child: QuotaNode, parent: QuotaNode | None) -> None:
    if parent:
        child.parent = parent
        parent.children.append(child)


def _flavor(raw: Obj, topologies: dict[str, Obj]) -> Flavor:
    spec = raw["spec"]
    topology = spec.get("topologyName", "")
    levels = topologies[topology]["spec"]["levels"] if topology in topologies else ()
    return Flavor(
        raw["metadata"]["name"],
        spec.get("nodeLabels", {}),
        tuple(Taint(each["key"], each.get("value", ""), each["effect"]) for each in spec.get("nodeTaints", ())),
        parse_tolerations(spec),
        topology,
        tuple(level["nodeLabel"] for level in levels),
        spec,
    )
