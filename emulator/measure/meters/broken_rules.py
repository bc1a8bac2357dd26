"""Finds placements that break a required anti-affinity or spread rule, which neither commit nor kubelet rechecks."""

from collections.abc import Callable, Iterable, Iterator

from apiserver.model.change import Change
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Spread
from apiserver.model.core.topology_index import PodTopologyIndex
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, Labels


class RuleChecker:
    """Follows the bound pods, and checks each new binding against the rules."""

    def __init__(self, added: Callable[[], Iterable[Pod]] | None = None) -> None:
        """`added` returns the pods added so far. If it is given, no pod is counted until some pod has a rule."""
        self._topology = PodTopologyIndex(added and (lambda: ((pod, self._labels_at(pod)) for pod in added())))
        self._nodes: dict[str, Node] = {}

    def changed(self, change: Change) -> None:
        """Note a change of a node or a namespace."""
        if change.resource != NODES:
            self._topology.label_namespace(change.key, change.object["metadata"]["labels"])
        elif change.type == "DELETED":
            del self._nodes[change.key]
        else:
            self._nodes[change.key] = change.parsed(parse_node)

    def add(self, pod: Pod) -> None:
        if self._topology.is_counting or pod.shape.anti_affinity:
            self._topology.add(pod, self._labels_at(pod))

    def remove(self, pod: Pod) -> None:
        if self._topology.is_counting:
            self._topology.remove(pod.uid)

    def may_be_broken_by(self, pod: Pod) -> bool:
        return bool(self._topology.is_counting or pod.shape.anti_affinity or pod.shape.spread)

    def broken_by(self, pod: Pod, is_unseen: Callable[[Pod], bool]) -> Pod | None:
        """Return a pod whose presence makes the placement of `pod` break a rule, if there is one.

        Skew also grows when pods elsewhere end. That is no clash between schedulers, so a broken spread
        counts only if the domain holds a pod of another scheduler that the scheduler of `pod` could not see.
        """
        rival = self._topology.conflicting_pod(pod, self._labels_at(pod))
        if rival or not pod.shape.spread:
            return rival
        others = (other for rule in pod.shape.spread if rule.required for other in self._in_skewed_domain(pod, rule))
        return next(filter(is_unseen, others), None)

    def _labels_at(self, pod: Pod) -> Labels:
        node = self._nodes.get(pod.node)
        return node.labels if node else EMPTY

    def _in_skewed_domain(self, pod: Pod, rule: Spread) -> Iterator[Pod]:
        """Yield the pods in the domain of `pod`, latest first, if `pod` takes the domain past the allowed skew."""
        term, shape = rule.term.seen_from(pod.namespace), pod.shape
        domain = self._labels_at(pod).get(term.topology_key)
        eligible = {
            name: node.labels[term.topology_key]
            for name, node in self._nodes.items()
            if term.topology_key in node.labels
            and (not rule.honors_affinity or shape.node_affinity.matches(node))
            and not (rule.honors_taints and node.untolerated(shape.tolerations, "NoSchedule", "NoExecute"))
        }
        selected = self._topology.selected_by(term)
        members = {
            each: [other for other in selected.get(each, EMPTY).values() if other.node in eligible]
            for each in set(eligible.values())
        }
        fewest = min(map(len, members.values())) if len(members) >= rule.min_domains else 0
        if domain in members and len(members[domain]) + self._topology.selects(term, pod) - fewest > rule.max_skew:
            yield from reversed(members[domain])
