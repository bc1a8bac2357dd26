"""Spread, affinity and anti-affinity over the domains that nodes have, and those that NodePools could give them."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from apiserver.model.core.node import HOSTNAME_LABEL, Taint, Toleration, tolerated
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import PodTerm
from apiserver.model.values.selectors import Selector
from emulator.addons.autoscaling.karpenter.api.requirements import (
    ANY,
    Requirements,
    Values,
    conflict,
    one_of,
    requirements_of,
)
from emulator.addons.autoscaling.karpenter.scheduling.preferences import Rules
from emulator.addons.autoscaling.karpenter.scheduling.view import Run, View

_SPREAD, _AFFINITY, _ANTI_AFFINITY = "topology spread", "pod affinity", "pod anti-affinity"


class Constraint(NamedTuple):
    """One rule about the pods of a term. Only a spread has the fields after `term`."""

    type: str
    term: PodTerm
    max_skew: int = 0
    min_domains: int = 0
    alternatives: tuple[Selector, ...] = ()  # a node counts only if it meets one of these, if there are any
    tolerations: tuple[Toleration, ...] | None = None  # a node counts only if these cover its taints


class Group:
    """How many of a constraint's pods each domain has. Every host is a domain, and is listed once it has a pod."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint, self.key = constraint, constraint.term.topology_key
        self.counts: Counter[str] = Counter()
        self._alternatives = list(map(requirements_of, constraint.alternatives))

    def tolerates(self, taints: Iterable[Taint]) -> bool:
        tolerations = self.constraint.tolerations
        return tolerations is None or all(tolerated(taint, tolerations) for taint in taints)

    def includes(self, taints: Iterable[Taint], labels: Requirements) -> bool:
        matches = not self._alternatives or any(not conflict(labels, each) for each in self._alternatives)
        return matches and self.tolerates(taints)

    def record(self, domains: Values) -> None:
        """A pod whose domain is still open keeps other pods out of all that it could be in, but attracts none."""
        if self.constraint.type == _ANTI_AFFINITY or len(domains.listed) == 1:
            self.counts.update(domains.members)

    def allowed(self, selects_itself: bool, of_pod: Values, of_node: Values) -> list[str]:
        """Return those of the node's possible domains to which a pod may go."""
        counts, is_host = self.counts, self.key == HOSTNAME_LABEL
        open_ = of_node.members if is_host else sorted(filter(of_node.has, counts))
        if self.constraint.type == _ANTI_AFFINITY:
            return [domain for domain in open_ if not counts[domain]]
        if self.constraint.type == _AFFINITY:
            is_first = selects_itself and not any(n and of_pod.has(domain) for domain, n in counts.items())
            return open_[:1] if is_first else [domain for domain in open_ if counts[domain]]
        reachable = [] if is_host else [n for domain, n in counts.items() if of_pod.has(domain)]
        least = min(reachable, default=0) if len(reachable) >= self.constraint.min_domains else 0
        emptiest = sorted(open_, key=counts.__getitem__)[:1]
        return [domain for domain in emptiest if counts[domain] + selects_itself - least <= self.constraint.max_skew]


Bearing = list[tuple[Group, bool]]  # the groups that bear on a pod, and whether the pod is among those that each counts


class Topology:
    """The groups of one simulation. The pods that it schedules count only where it puts them."""

    def __init__(self, view: View, runs: list[Run], without: Collection[str]) -> None:
        self._view, self._moving, self._without = view, {pod.uid for run in runs if run[0].node for pod in run}, without
        self._groups: dict[Constraint, Group] = {}
        self._inverse: dict[PodTerm, Group] = {}  # where the pods are that carry each term of anti-affinity
        self._placed: list[tuple[Pod, tuple[Taint, ...], Requirements]] = []
        own = (term.seen_from(run[0].namespace) for run in runs for term in run[0].shape.anti_affinity)
        self._repelling = list(dict.fromkeys((*view.repelling, *own)))

    def bearing_on(self, pod: Pod, rules: Rules) -> Bearing:
        selects = self._view.index.selects
        constraints = [
            Constraint(
                *(_SPREAD, each.term, each.max_skew, each.min_domains),
                rules.alternatives if each.honors_affinity else (),
                rules.tolerations if each.honors_taints else None,
            )
            for each in rules.spread
        ]
        constraints += (Constraint(_AFFINITY, term) for term in rules.affinity)
        constraints += (Constraint(_ANTI_AFFINITY, term) for term in rules.anti_affinity)
        own = [(self._group(each), selects(each.term, pod)) for each in constraints]
        return own + [(self._inverse_group(term), True) for term in self._repelling if selects(term, pod)]

    def record(self, pod: Pod, taints: tuple[Taint, ...], labels: Requirements) -> None:
        self._placed.append((pod, taints, labels))
        for group in self._groups.values():
            self._count(group, pod, taints, labels)
        for term in pod.shape.anti_affinity:
            self._inverse_group(term.seen_from(pod.namespace)).record(labels.get(term.topology_key, ANY))

    def _count(self, group: Group, pod: Pod, taints: tuple[Taint, ...], labels: Requirements) -> None:
        if self._view.index.selects(group.constraint.term, pod) and group.includes(taints, labels):
            group.record(labels.get(group.key, ANY))

    def _group(self, constraint: Constraint) -> Group:
        if constraint not in self._groups:
            group = self._groups[constraint] = self._with_domains(Group(constraint))
            selected = self._view.index.selected_by(constraint.term).values()
            self._count_placed(group, (pod for pods in selected for pod in pods.values() if not pod.terminating))
            for placed in self._placed:
                self._count(group, *placed)
        return self._groups[constraint]

    def _inverse_group(self, term: PodTerm) -> Group:
        if term not in self._inverse:
            group = self._inverse[term] = self._with_domains(Group(Constraint(_ANTI_AFFINITY, term)))
            self._count_placed(group, self._view.repelling.get(term, ()))
        return self._inverse[term]

    def _count_placed(self, group: Group, pods: Iterable[Pod]) -> None:
        for pod in pods:
            host = self._view.nodes.get(pod.node)
            if host and host.pods and pod.uid not in self._moving and group.includes(host.node.taints, host.labels):
                group.record(host.labels.get(group.key, ANY))

    def _with_domains(self, group: Group) -> Group:
        if group.key == HOSTNAME_LABEL:
            return group
        for template in self._view.templates:
            if group.tolerates(template.pool.template.taints):
                group.counts.update(dict.fromkeys(template.domains.get(group.key, ()), 0))
        for each in self._view.rooms:
            domain = each.node.labels.get(group.key)
            is_new = domain is not None and domain not in group.counts and each.node.name not in self._without
            if domain is not None and is_new and group.includes(each.node.taints, each.labels):
                group.counts[domain] = 0
        return group


def within_domains(bearing: Bearing, rules: Rules, labels: Requirements, is_open: bool) -> Requirements | str:
    """Return a node's labels, narrowed to the domains to which the pod may go, or why there are none."""
    result = labels
    for group, selects_itself in bearing:
        key = group.key
        allowed = one_of(*group.allowed(selects_itself, rules.strict.get(key, ANY), labels.get(key, ANY)))
        if allowed.is_empty or conflict(result, {key: allowed}, is_open):
            return f"unsatisfiable topology constraint for {group.constraint.type}, key={key}"
        result = result | {key: result.get(key, ANY) & allowed}
    return result
