"""A small cloud cluster as its dump shows it, for the tests of drains, node groups and `reschedule`."""

from tests.support.apps import app, deployment
from tests.support.builders import node, pod
from tests.support.dumps import dumped, pod_of, replica_set_of, running

EKS, ZONE, EBS_ZONE = "eks.amazonaws.com/nodegroup", "topology.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone"


def cloud_node(name, zone, labels=None, **parts):
    labels = {ZONE: zone, EBS_ZONE: zone, **({EKS: "General_1"} if labels is None else labels)}
    status = {"allocatable": {"cpu": "3900m", "memory": "15Gi", "pods": "110"}}
    return dumped(node(name, labels=labels, status=status, **parts))


def service(name, nodes, ready_after=0, **spec):
    """A Deployment with a pod of one core on each of the nodes. The pods come first, as in `kubectl get all`."""
    template = pod(name, cpu=1, spec=spec)
    template["spec"]["containers"][0]["readinessProbe"] = {
        "tcpSocket": {"port": 80},
        "initialDelaySeconds": ready_after,
    }
    owner = dumped(deployment(name, len(nodes), template))
    pods_owner = replica_set_of(owner, "7c79c4bf97")
    return [*(pod_of(pods_owner, f"{name}-{index}", on) for index, on in enumerate(nodes)), pods_owner, owner]


def agent(nodes):
    owner = dumped(app("DaemonSet", "agent", pod("agent", cpu="100m", spec={"tolerations": [{"operator": "Exists"}]})))
    return [*(pod_of(owner, f"agent-{on}", on, controller_revision_hash="66d8f7b9c") for on in nodes), owner]


def static_pod(name, on):
    return dumped(pod(name, on=on, status=running()), annotations={"kubernetes.io/config.mirror": "1"})


def budget(of, name=None, **spec):
    spec = {"selector": {"matchLabels": {"app": of}}, **spec}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name or of}, "spec": spec}


def three_zones(ready_after=0):
    """Nodes a, b and c in the zones of the same names, each with two pods of `web` and one of `agent`."""
    return [*(cloud_node(name, name) for name in "abc"), *service("web", "aabbcc", ready_after), *agent("abc")]
