"""Builders of NodePools and of the pods that they serve, and ways to look at what Karpenter has launched."""

from collections import Counter

from apiserver.model.kinds import NODES
from apiserver.model.objects import merge_patch
from tests.support.apps import deployment, ready
from tests.support.builders import pod

CAPACITY, TYPE, POOL = "karpenter.sh/capacity-type", "node.kubernetes.io/instance-type", "karpenter.sh/nodepool"
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
PROTECT = "karpenter.sh/do-not-disrupt"


def need(key, operator, *values, **more):
    return {"key": key, "operator": operator, "values": list(values), **more}


ON_DEMAND = need(CAPACITY, "In", "on-demand")


def node_pool(*requirements, name="pool", labels=None, template=None, after="Never", policy=None, budgets=None, **spec):
    """Unless `after` says otherwise, the pool does not consolidate."""
    template = {"metadata": {"labels": labels}, "spec": {"requirements": list(requirements), **(template or {})}}
    disruption = {"consolidateAfter": after, "consolidationPolicy": policy, "budgets": budgets}
    spec = merge_patch({}, {"template": template, "disruption": disruption, **spec})
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}


def pods(count=1, cpu=1, name="web", notes=None, memory=None, gpu=None, **spec):
    return deployment(name, count, pod(name, cpu, memory, gpu, spec=spec, metadata={"annotations": notes or {}}))


def taint(key="team", effect="NoSchedule"):
    return {"key": key, "effect": effect}


def tolerating(*keys):
    return [{"key": key, "operator": "Exists"} for key in keys]


def term(key, app="web"):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def apart(key=HOST, app="web"):
    return {"podAntiAffinity": {REQUIRED: [term(key, app)]}}


def spread(key, skew=1, when="DoNotSchedule", **more):
    return [term(key) | {"maxSkew": skew, "whenUnsatisfiable": when, **more}]


def disruption_budget(name="web", **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}, **spec}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}


def labelled(cluster, key=TYPE):
    """Each node's value of the label, sorted."""
    return sorted(node["metadata"]["labels"].get(key, "") for node in cluster.list(NODES))


def skew(cluster, key):
    """How many ready pods each domain has, sorted."""
    domains = {node["metadata"]["name"]: node["metadata"]["labels"].get(key) for node in cluster.list(NODES)}
    return sorted(Counter(domains[each["spec"]["nodeName"]] for each in ready(cluster)).values())


def disruptions(cluster):
    return [each["message"].removeprefix("Disrupting Node: ") for each in cluster.events("DisruptionTerminating")]


def table(names, **rows):
    """Return the arguments of `parametrize` for rows that are named by their keywords."""
    return {"argnames": names, "argvalues": list(rows.values()), "ids": list(rows)}
