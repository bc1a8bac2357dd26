"""Topology spread constraints: the pod's own, or else the profile's defaults."""

from collections.abc import Iterator
from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from apiserver.model.core.node import HOSTNAME_LABEL, ZONE_LABEL, Node, NodeAffinity, Toleration
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import PodTerm, Spread, parse_spread
from apiserver.model.input.fields import Field
from apiserver.model.values.names import key_fault
from apiserver.model.values.selectors import matches
from schedulers.engines.kube.api import (
    MAX_NODE_SCORE,
    SKIP,
    Column,
    Cycle,
    Filter,
    Handle,
    Hints,
    Mask,
    NodeInfo,
    Nodes,
    Rows,
    Score,
    Shape,
    Status,
    events,
    unresolvable,
    unschedulable,
)
from schedulers.engines.kube.plugins.default_spread import WATCHED, DefaultSelectors
from schedulers.engines.kube.state.tallies import Counts, Query

TOO_SKEWED = unschedulable("node(s) didn't match pod topology spread constraints")
MISSING_LABEL = unresolvable(f"{TOO_SKEWED.message} (missing required label)")

_SYSTEM_DEFAULTS = (
    {"topologyKey": HOSTNAME_LABEL, "maxSkew": 3, "whenUnsatisfiable": "ScheduleAnyway"},
    {"topologyKey": ZONE_LABEL, "maxSkew": 5, "whenUnsatisfiable": "ScheduleAnyway"},
)
_POLICIES = ("nodeAffinityPolicy", "nodeTaintsPolicy")
_IGNORED = -1  # the raw score of a node that lacks a topology key
_MAX_TOPOLOGIES = 256


class _Topology(NamedTuple):
    of_row: Column  # each row's domain
    size: int
    counted_in: Column  # like `of_row`, but 0 for a row whose pods do not count
    domains: Rows  # the domains that have a row whose pods count
    is_complete: bool  # every node has the key


class _Skew:
    """The counts of matching pods for one required constraint, during one cycle."""

    def __init__(self, pod: Pod, constraint: Spread, topology: _Topology, counts: Counts) -> None:
        self.constraint, self.topology, self.counts = constraint, topology, counts  # counts are by domain
        self._own = matches(constraint.term.selector, pod.labels)
        self.measure()

    def measure(self) -> None:
        domains, fewest = self.topology.domains, 0.0
        if len(domains) >= self.constraint.min_domains:
            counted = self.counts[1:] if len(domains) == len(self.counts) - 1 else self.counts.take(domains)
            fewest = counted.item(counted.argmin())
        self.offset = self._own - fewest  # added to a domain's count, gives the skew if the pod went there


class PodTopologySpread(Filter, Score):
    """Filters nodes by DoNotSchedule constraints, and scores them by ScheduleAnyway constraints."""

    arguments = ("defaultConstraints", "defaultingType")
    watches = WATCHED

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._uses_system_defaults = args["defaultingType"].choice(("System", "List"), "System") == "System"
        given = _read_constraints(args["defaultConstraints"])
        if given and self._uses_system_defaults:
            args["defaultConstraints"].fail("needs defaultingType: List")
        defaults = list(map(parse_spread, _SYSTEM_DEFAULTS)) if self._uses_system_defaults else given
        self._defaults = {required: [d for d in defaults if d.required == required] for required in (True, False)}
        self._default_selectors, self._tallies = DefaultSelectors(handle.catalog), handle.index.tallies
        self._topology = lru_cache(_MAX_TOPOLOGIES)(self._topology_of)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        if not (cycle.shape.spread or self._defaults[True]) or not (constraints := self._constraints(cycle.pod, True)):
            return SKIP
        keys = _keys(constraints)
        cycle.state[self] = [_Skew(cycle.pod, each, *self._counted(cycle.shape, each, keys)) for each in constraints]
        return None

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        out: Mask | None = None  # the nodes refused so far: each reports only its first reason
        for skew in cycle.state[self]:
            domains = nodes.take(skew.topology.of_row)
            reasons = [] if skew.topology.is_complete else [(MISSING_LABEL, domains == 0)]
            reasons.append((TOO_SKEWED, skew.counts.take(domains) > skew.constraint.max_skew - skew.offset))
            for status, refused in reasons:
                yield status, refused if out is None else refused & ~out
                out = refused if out is None else refused | out

    def count_pod(self, cycle: Cycle, other: Pod, node: NodeInfo, change: int) -> None:
        for skew in cycle.state[self]:
            if (domain := skew.topology.counted_in[node.row]) and self._is_counted(skew.constraint, other):
                skew.counts[domain] += change
                skew.measure()

    def pre_score(self, cycle: Cycle, nodes: Nodes) -> Status | None:
        if not (constraints := self._constraints(cycle.pod, False)):
            return SKIP
        cycle.state[self, "preferred"] = constraints
        return None

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        constraints: list[Spread] = cycle.state[self, "preferred"]
        keys = _keys(constraints) if cycle.shape.spread or not self._uses_system_defaults else ()
        domains_of = {key: nodes.take(self.handle.index.domains(key).of_row) for key in _keys(constraints)}
        scored, total = np.ones(len(nodes), bool), np.zeros(len(nodes))
        for key in keys:
            scored &= domains_of[key] > 0
        for constraint in constraints:
            domains = domains_of[constraint.term.topology_key]
            if constraint.term.topology_key == HOSTNAME_LABEL:
                size, counts = np.count_nonzero(scored), nodes.take(self._by_row(constraint))
            else:
                size = np.count_nonzero(np.bincount(domains[scored]))
                counts = self._counted(cycle.shape, constraint, keys)[1].take(domains)
            total += (counts * log(size + 2) + (constraint.max_skew - 1)) * (domains > 0)
        rounded: Column = np.where(scored, (total + 0.5).astype(np.int64), _IGNORED)
        return rounded

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        scored, highest = scores != _IGNORED, int(scores.max())
        if highest <= 0:
            return np.where(scored, MAX_NODE_SCORE, 0)
        scaled: Column = MAX_NODE_SCORE * (highest + scores[scored].min() - scores) // highest * scored
        return scaled

    def hints(self) -> Hints:
        pods = dict.fromkeys((events.POD_ADDED, events.POD_CHANGED, events.POD_DELETED), self._changes_a_count)
        nodes = dict.fromkeys((events.NODE_ADDED, events.NODE_CHANGED, events.NODE_DELETED), self._changes_a_domain)
        return {**pods, **nodes}

    def _constraints(self, pod: Pod, required: bool) -> list[Spread]:
        if pod.shape.spread:
            return _own_constraints(pod.shape, pod.namespace, required)
        defaults = self._defaults[required]
        if not defaults or not (selector := self._default_selectors.selector_for(pod)):
            return []
        return [each._replace(term=PodTerm(selector, each.term.topology_key, (pod.namespace,))) for each in defaults]

    def _by_row(self, constraint: Spread) -> Counts:
        if not constraint.term.selector:  # upstream counts nothing for an empty selector
            return np.zeros(len(self.handle.cell.rows))
        return self._tallies.selected_by(_query(constraint))

    def _is_counted(self, constraint: Spread, other: Pod | None) -> bool:
        return other is not None and bool(constraint.term.selector) and self._tallies.matches(_query(constraint), other)

    def _counted(self, shape: Shape, constraint: Spread, keys: tuple[str, ...]) -> tuple[_Topology, Counts]:
        affinity = shape.node_affinity if constraint.honors_affinity else None
        tolerations = shape.tolerations if constraint.honors_taints else None
        topology = self._topology(self.handle.cell.layout, constraint.term.topology_key, keys, affinity, tolerations)
        counts = np.bincount(topology.counted_in, self._by_row(constraint), topology.size).astype(float, copy=False)
        counts[0] = 0
        return topology, counts

    def _topology_of(
        self,
        layout: int,
        key: str,
        keys: tuple[str, ...],
        affinity: NodeAffinity | None,
        tolerations: tuple[Toleration, ...] | None,
    ) -> _Topology:
        """Return the domains of `key`. A node counts if it has all `keys` and passes the two node inclusion policies.

        `layout` is only a part of the cache key, so that a change to a Node gives a new topology.
        """
        cell = self.handle.cell

        def counts(node: Node) -> bool:
            return (
                all(each in node.labels for each in keys)
                and (affinity is None or affinity.matches(node))
                and (tolerations is None or not node.untolerated(tolerations, "NoSchedule", "NoExecute"))
            )

        of_row, size = self.handle.index.domains(key)
        counted_in = of_row * cell.per_node(("spread", keys, affinity, tolerations), counts)
        domains = np.bincount(counted_in, minlength=1)[1:].nonzero()[0] + 1
        return _Topology(of_row, size, counted_in, domains, np.count_nonzero(of_row) == cell.node_count)

    def _changes_a_count(self, pod: Pod, old: Pod | None, new: Pod | None) -> bool:
        if (other := old or new) is None or other.namespace != pod.namespace:
            return False
        if old and new and old.labels == new.labels and old.node == new.node:
            return False
        selectors = [constraint.term.selector for constraint in self._constraints(pod, True)]
        return any(matches(selector, each.labels) for selector in selectors for each in (old, new) if each)

    def _changes_a_domain(self, pod: Pod, old: Node | None, new: Node | None) -> bool:
        if old and new and (old.labels, old.taints) == (new.labels, new.taints):
            return False
        keys = _keys(self._constraints(pod, True))
        return any(all(key in node.labels for key in keys) for node in (old, new) if node)


@lru_cache(maxsize=4096)
def _own_constraints(shape: Shape, namespace: str, required: bool) -> list[Spread]:
    return [each._replace(term=each.term.seen_from(namespace)) for each in shape.spread if each.required == required]


def _keys(constraints: list[Spread]) -> tuple[str, ...]:
    return tuple(constraint.term.topology_key for constraint in constraints)


def _query(constraint: Spread) -> Query:
    """Return the query for a constraint's pods. It omits the topology key, so that more constraints share a tally."""
    return Query((PodTerm(constraint.term.selector, "", constraint.term.namespaces),), counts_terminating=False)


def _read_constraints(section: Field) -> list[Spread]:
    found: dict[tuple[str, str], Spread] = {}
    for entry in section.entries():
        if entry["labelSelector"].given:
            entry["labelSelector"].fail("must be left out: each pod's selector comes from its Services and controller")
        if fault := key_fault(key := entry["topologyKey"].text()):
            entry["topologyKey"].fail(fault)
        action = entry["whenUnsatisfiable"].choice(("DoNotSchedule", "ScheduleAnyway"))
        if (key, action) in found:
            entry.fail(f"{key} with {action} is given twice")
        # Upstream checks neither minDomains nor the policies here, and takes any policy but Honor as Ignore.
        found[key, action] = parse_spread(
            {
                "maxSkew": entry["maxSkew"].integer(0, least=1),
                "topologyKey": key,
                "whenUnsatisfiable": action,
                "minDomains": max(1, entry["minDomains"].value or 1),
                **{
                    name: "Honor" if entry[name].value == "Honor" else "Ignore"
                    for name in _POLICIES
                    if entry[name].given
                },
            }
        )
    return list(found.values())
