"""The free room in each topology domain. Nodes and pods are followed only once a workload asks for a topology."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from apiserver.model.core.gpus.values import ASSUMED_MEBIBYTES, WHOLE
from apiserver.model.core.node import HOSTNAME_LABEL, Node
from apiserver.model.core.pod import Pod, held
from apiserver.model.core.shape import Shape
from apiserver.model.values.quantity import GPU, Resources, add_resources
from emulator.addons.kueue.api.specs import TopologyRequest
from emulator.addons.kueue.api.status import Domain, Spread
from emulator.addons.kueue.quota.packing import DomainPath, pack
from emulator.addons.kueue.quota.queues import Flavor
from emulator.addons.kueue.quota.workload import PodSet
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds

PLACED = "schedlab/topology-assigned"  # marks a pod whose room its Workload's assignment already counts

_Leaf = tuple[Domain, list[Node]]


class TopologyCapacity:
    """Counts what admitted pod sets and all other pods hold in each domain."""

    def __init__(self, caches: Caches, on_room: Callable[[], None]) -> None:
        self._caches, self._on_room = caches, on_room
        self._assigned: dict[Domain, Resources] = defaultdict(dict)
        self._others: dict[str, Resources] = defaultdict(dict)  # by node: what pods that Kueue did not place hold
        self._counted: dict[str, Resources] = {}  # what each of those pods holds, by UID
        self._leaves: dict[tuple[str, Shape], dict[DomainPath, _Leaf]] = {}  # by flavor and pod, until a node changes

    def forget_flavors(self) -> None:
        self._leaves.clear()

    def charge(self, spreads: list[tuple[PodSet, Spread]], times: int) -> None:
        for pod_set, spread in spreads:
            for domain, pods in spread.items():
                add_resources(self._assigned[domain], _needs(pod_set.shape), pods * times)

    @contextmanager
    def emptied(self) -> Iterator[None]:
        """Leave all admitted workloads out for the length of the block."""
        assigned, self._assigned = self._assigned, defaultdict(dict)
        yield
        self._assigned = assigned

    def domain_for(self, flavor: Flavor, pod_sets: list[PodSet]) -> DomainPath | None:
        """Return the tightest domain that fits all the pod sets, at the level that the first asks for, or None."""
        first, request = pod_sets[0], pod_sets[0].topology or TopologyRequest()
        level = request.required or request.preferred
        deepest = flavor.levels.index(level) + 1 if level else 0
        for depth in range(deepest, deepest - 1 if request.required else -1, -1):
            room: Counter[DomainPath] = Counter()
            for place, leaf in self._leaves_of(flavor, first.shape).items():
                room[place[:depth]] += self._room(leaf, _needs(first.shape))
            for domain in sorted(room, key=lambda place: (room[place], place)):
                if room[domain] >= first.size and self._all_fit(flavor, pod_sets, domain):
                    return domain
        return None

    def place(self, flavor: Flavor, pod_set: PodSet, within: DomainPath = ()) -> Spread | str:
        """Return the pod set's pods for each domain, or the message that says why they do not fit."""
        leaves, requests = self._leaves_of(flavor, pod_set.shape), _needs(pod_set.shape)
        if within:
            leaves = {place: leaf for place, leaf in leaves.items() if place[: len(within)] == within}
        room = {place: self._room(leaf, requests) for place, leaf in leaves.items()}
        packed = pack(room, flavor.levels, pod_set.topology or TopologyRequest(), pod_set.size)
        if isinstance(packed, dict):
            return {leaves[place][0]: pods for place, pods in packed.items()}
        if packed:
            return f'topology "{flavor.topology}" allows to fit only {packed} out of {pod_set.size} pod(s)'
        return f'topology "{flavor.topology}" doesn\'t allow to fit any of {pod_set.size} pod(s)'

    def _all_fit(self, flavor: Flavor, pod_sets: list[PodSet], within: DomainPath) -> bool:
        spreads: list[tuple[PodSet, Spread]] = []
        for pod_set in pod_sets:
            if isinstance(found := self.place(flavor, pod_set, within), dict):
                spreads.append((pod_set, found))
                self.charge(spreads[-1:], 1)
        self.charge(spreads, -1)
        return len(spreads) == len(pod_sets)

    def _leaves_of(self, flavor: Flavor, shape: Shape) -> dict[DomainPath, _Leaf]:
        if (key := (flavor.name, shape)) not in self._leaves:
            self._leaves[key] = self._find_leaves(flavor, shape)
        return self._leaves[key]

    def _room(self, leaf: _Leaf, requests: Resources) -> int:
        (domain, nodes), others = leaf, self._others
        assigned = self._assigned[domain]
        most = min(
            (sum(n.allocatable.get(name, 0) - others[n.name].get(name, 0) for n in nodes) - assigned.get(name, 0))
            // need
            for name, need in requests.items()
        )
        return max(0, most)

    def _find_leaves(self, flavor: Flavor, shape: Shape) -> dict[DomainPath, _Leaf]:
        self._follow_nodes()
        by_host, tolerations = flavor.levels[-1] == HOSTNAME_LABEL, shape.tolerations + flavor.tolerations
        leaves: dict[DomainPath, _Leaf] = {}
        for node in self._caches.nodes.values():
            labels = node.labels
            if not (_is_usable(node) and flavor.labels.items() <= labels.items() and labels.keys() >= {*flavor.levels}):
                continue
            if by_host and (
                node.untolerated(tolerations, "NoSchedule", "NoExecute") or not shape.node_affinity.matches(node)
            ):
                continue
            domain = tuple((level, labels[level]) for level in (flavor.levels[-1:] if by_host else flavor.levels))
            leaves.setdefault(tuple(labels[level] for level in flavor.levels), (domain, []))[1].append(node)
        return leaves

    def _follow_nodes(self) -> None:
        if self._pod_changed not in self._caches.pod_handlers:
            for pod in self._caches.pods.values():
                self._pod_changed(None, pod)
            self._caches.pod_handlers.append(self._pod_changed)
            self._caches.node_handlers.append(self._node_changed)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if pod.node and PLACED not in pod.annotations:
            before, after = self._counted.pop(pod.uid, {}), held(new) if new else {}
            if after:
                self._counted[pod.uid] = after
            if before != after:
                add_resources(self._others[pod.node], before, -1)
                add_resources(self._others[pod.node], after)
                if before:
                    self._on_room()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old is None or new is None or _relevant_fields(old) != _relevant_fields(new):
            self._leaves.clear()
            self._on_room()


def _needs(shape: Shape) -> Resources:
    """Return a pod's requests. A share of a GPU takes its part of the remainder that such shares leave on a device."""
    if shape.gpu is None:
        return shape.requests
    per_device = ((part.devices, max(1, WHOLE // part.share_of(ASSUMED_MEBIBYTES))) for part in shape.gpu.parts)
    return shape.requests | {GPU: sum(devices * (WHOLE // pods) for devices, pods in per_device)}


def _is_usable(node: Node) -> bool:
    return holds(node.raw, "Ready") and not node.unschedulable


def _relevant_fields(node: Node) -> object:
    return _is_usable(node), node.labels, node.taints, node.allocatable
