"""A whole scheduler on the official Kubernetes client: it watches for its pods, and binds each to the emptiest node.

    schedlab up examples/python_scheduler.yaml --state-dir state
    KUBECONFIG=state/kubeconfig python examples/python_scheduler.py

It counts pods and ignores their requests, so on a full cluster the kubelets will reject some of its choices.
"""

import os
from collections import Counter

from kubernetes import client, config, watch

NAME = "python-scheduler"


def emptiest_node(api: client.CoreV1Api) -> str | None:
    pods = api.list_pod_for_all_namespaces(field_selector="status.phase!=Succeeded,status.phase!=Failed").items
    load = Counter(pod.spec.node_name for pod in pods)
    nodes = [node.metadata.name for node in api.list_node().items if not node.spec.unschedulable]
    return min(nodes, key=load.__getitem__, default=None)


def bind(api: client.CoreV1Api, pod: client.V1Pod, node: str) -> None:
    name, namespace = pod.metadata.name, pod.metadata.namespace
    target = client.V1ObjectReference(kind="Node", name=node)
    binding = client.V1Binding(metadata=client.V1ObjectMeta(name=name), target=target)
    try:
        # The reply is a Status, which the client would fail to read as a Binding.
        api.create_namespaced_pod_binding(name, namespace, binding, _preload_content=False).read()
        print(f"{namespace}/{name} -> {node}", flush=True)
    except client.ApiException as refusal:
        print(f"{namespace}/{name} was not bound: {refusal.reason}", flush=True)


def main() -> None:
    config.load_kube_config(os.environ["KUBECONFIG"])  # never ~/.kube/config, which names real clusters
    api = client.CoreV1Api()
    waiting = f"spec.schedulerName={NAME},spec.nodeName="
    for event in watch.Watch().stream(api.list_pod_for_all_namespaces, field_selector=waiting):
        if event["type"] == "ADDED" and (node := emptiest_node(api)):
            bind(api, event["object"], node)


if __name__ == "__main__":
    main()
