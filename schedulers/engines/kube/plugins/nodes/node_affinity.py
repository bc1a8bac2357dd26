"""nodeSelector and node affinity, with the affinity that a profile adds to every pod."""

from collections.abc import Hashable, Iterator

import numpy as np

from apiserver.model.core.affinity import PREFERRED, REQUIRED, node_preferences
from apiserver.model.core.fit import NODE_AFFINITY_REASON
from apiserver.model.core.node import Node, NodeTerm, parse_node_affinity
from apiserver.model.input.fields import Field
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import key_fault, label_value_fault
from schedulers.engines.kube.api import (
    SKIP,
    Column,
    Cycle,
    Handle,
    Mask,
    NodeInfo,
    Nodes,
    Score,
    Shape,
    Status,
    scaled_to_max,
    unresolvable,
)
from schedulers.engines.kube.plugins.nodes.node_rule import NodeRule

_ENFORCED = unresolvable("node(s) didn't match scheduler-enforced node affinity")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")


class NodeAffinity(NodeRule, Score):
    """Filters nodes by nodeSelector and required affinity, and scores them by preferred affinity."""

    arguments = ("addedAffinity",)
    refusal = unresolvable(NODE_AFFINITY_REASON)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        added = args["addedAffinity"]
        terms = list(map(_read_term, added[REQUIRED]["nodeSelectorTerms"].entries()))
        weighted = (each for each in added[PREFERRED].entries() if each["weight"].given)
        affinity = {
            REQUIRED: {"nodeSelectorTerms": terms} if added[REQUIRED].given else None,
            PREFERRED: [
                {"weight": each["weight"].value, "preference": _read_term(each["preference"])} for each in weighted
            ],
        }
        try:
            self._added = parse_node_affinity({"affinity": {"nodeAffinity": affinity}})
            self._added_preferences = node_preferences(affinity)
        except ValueError as error:
            added.fail(str(error))

    def concerns(self, shape: Shape) -> bool:
        return bool(shape.node_affinity.selector or "affinity" in shape.spec or self.args["addedAffinity"].given)

    def cache_key(self, shape: Shape) -> Hashable:
        return shape.node_affinity, self._added, self._preferences(shape)

    def refuses(self, shape: Shape, node: Node) -> bool:
        return not (shape.node_affinity.matches(node) and self._added.matches(node))

    def pre_filter(self, cycle: Cycle) -> Status | None:
        names = _named_nodes(cycle.shape.node_affinity.terms)
        if names is None:
            return super().pre_filter(cycle)
        cycle.node_names[self.name] = names
        return None if names else unresolvable("pod affinity terms conflict")

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        return _ENFORCED if node.node and not self._added.matches(node.node) else super().filter(cycle, node)

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        enforced = ~nodes.per_node(self._added, self._added.matches)
        yield _ENFORCED, enforced
        # A pod that names its nodes, as a DaemonSet's does, is not worth a cached column over all nodes.
        if self.name in cycle.node_names:
            refused = np.array([self.filter(cycle, node) is not None for node in nodes], bool)
        else:
            refused = nodes.take(self._refused(cycle))
        yield self.refusal, refused & ~enforced

    def pre_score(self, cycle: Cycle, nodes: Nodes) -> Status | None:
        return None if self._preferences(cycle.shape) else SKIP

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        preferences = self._preferences(cycle.shape)
        return nodes.per_node(
            ("preferred", preferences), lambda node: sum(w for term, w in preferences if term.matches(node)), np.int64
        )

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        return scaled_to_max(scores)

    def _preferences(self, shape: Shape) -> tuple[tuple[NodeTerm, int], ...]:
        return self._added_preferences + node_preferences((shape.spec.get("affinity") or EMPTY).get("nodeAffinity"))


def _named_nodes(terms: tuple[NodeTerm, ...] | None) -> set[str] | None:
    """Return the nodes that the terms name by `metadata.name`, or None unless every term names its nodes."""
    names: set[str] = set()
    for term in terms or ():
        lists = [set(values) for key, operator, values in term.fields if (key, operator) == ("metadata.name", "In")]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names if terms else None


def _read_term(term: Field) -> Obj:
    """Check a term of `addedAffinity` as upstream's scheduler does, which is less strict than its API server."""
    for expression in term["matchExpressions"].entries():
        if fault := key_fault(expression["key"].text()):
            expression["key"].fail(fault)
        operator, values = expression["operator"].choice(_OPERATORS), expression["values"].entries()
        if bool(values) == (operator in ("Exists", "DoesNotExist")):
            expression["values"].fail(f"must {'be empty' if values else 'not be empty'} for the operator {operator}")
        for value in values:
            if fault := label_value_fault(value.text()):
                value.fail(fault)
    for expression in term["matchFields"].entries():
        expression["operator"].choice(("In", "NotIn"))
        if len(expression["values"].entries()) != 1:
            expression["values"].fail("must have exactly one value")
    return {kind: [{"key": ""} | each for each in requirements.plain()] for kind, requirements in term.items()}
