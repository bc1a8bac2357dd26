"""A DaemonSet's pod: which nodes should have one, and how it is tied to its node."""

from apiserver.model.core.node import Node, parse_node_affinity, parse_tolerations
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj, merge_patch

_ALWAYS_TOLERATED = (
    *(("not-ready", "NoExecute"), ("unreachable", "NoExecute"), ("disk-pressure", "NoSchedule")),
    *(("memory-pressure", "NoSchedule"), ("pid-pressure", "NoSchedule"), ("unschedulable", "NoSchedule")),
)


class DaemonTemplate:
    """A DaemonSet's pod template, with the tolerations that the controller adds."""

    def __init__(self, template: Obj) -> None:
        spec = template["spec"]
        self._template = template | {"spec": spec | {"tolerations": daemon_tolerations(spec)}}
        self._pinned_to = spec.get("nodeName")
        self._affinity, self._tolerations = parse_node_affinity(spec), parse_tolerations(self._template["spec"])

    def may_stay_on(self, node: Node) -> bool:
        if self._pinned_to and self._pinned_to != node.name:
            return False
        return self._affinity.matches(node) and not (node.taints and node.untolerated(self._tolerations, "NoExecute"))

    def may_start_on(self, node: Node) -> bool:
        return self.may_stay_on(node) and not (node.taints and node.untolerated(self._tolerations, "NoSchedule"))

    def for_node(self, name: str) -> Obj:
        """Return the template pinned to a node by affinity. A scheduler places the pod, so it may wait or preempt."""
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        tied: Obj = merge_patch(self._template, {"spec": {"affinity": {"nodeAffinity": required}}})
        return tied


def target_of(pod: Pod) -> str:
    """Return the node that a daemon pod is bound or pinned to, or ""."""
    if pod.node:
        return pod.node
    fields = (field for term in pod.shape.node_affinity.terms or () for field in term.fields)
    return next((field.values[0] for field in fields if field.operator == "In" and field.values), "")


def daemon_tolerations(spec: Obj) -> list[Obj]:
    pairs = [*_ALWAYS_TOLERATED, *([("network-unavailable", "NoSchedule")] if spec.get("hostNetwork") else [])]
    added = [{"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect} for key, effect in pairs]
    own = (each for each in spec.get("tolerations") or () if {key: each.get(key) for key in added[0]} not in added)
    return [*own, *added]
