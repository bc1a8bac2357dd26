"""Writes the snapshot of a cluster at rest, with objects as full as those of a real one."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any
from uuid import UUID

from apiserver.model.input.object_streams import SNAPSHOT_END
from apiserver.model.objects import controller_reference
from apiserver.model.values.randomness import generated_name

Obj = dict[str, Any]

PODS_PER_NODE = 30
REPLICAS = 20  # of each Deployment

_THEN, _TAKEN = "2026-03-02T09:00:00Z", "2026-04-01T12:00:00Z"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
    {
        "downwardAPI": {
            "items": [{"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}, "path": "namespace"}]
        }
    },
]
_TOLERATIONS = [
    {"effect": "NoExecute", "key": f"node.kubernetes.io/{key}", "operator": "Exists", "tolerationSeconds": 300}
    for key in ("not-ready", "unreachable")
]


def write_snapshot(path: Path, pods: int) -> None:
    with path.open("w") as file:
        file.write(f"# schedlab snapshot, format 1, taken {_TAKEN}\n")
        file.writelines(f"--- {json.dumps(obj, separators=(',', ':'))}\n" for obj in cluster_at_rest(pods))
        file.write(f"{SNAPSHOT_END}\n")


def cluster_at_rest(pods: int) -> Iterator[Obj]:
    """Yield a node for every 30 pods, and Deployments of 20 pods with two containers each."""
    random, nodes = Random(1), max(1, pods // PODS_PER_NODE)
    yield from (_node(random, index) for index in range(nodes))
    for index in range(pods // REPLICAS):
        deployment, replica_set = _deployment(random, index)
        yield from (deployment, replica_set)
        yield from (_pod(random, replica_set, (index * REPLICAS + each) % nodes) for each in range(REPLICAS))


def _object(random: Random, api_version: str, kind: str, name: str, **metadata: object) -> Obj:
    stored = {"uid": str(UUID(int=random.getrandbits(128))), "resourceVersion": str(random.getrandbits(30))}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "creationTimestamp": _THEN, **stored, **metadata},
    }


def _node(random: Random, index: int) -> Obj:
    name, size = f"node-{index}", {"cpu": "32", "memory": "128Gi", "ephemeral-storage": "100Gi", "pods": "110"}
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": f"zone-{index % 3}",
    }
    states = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    status = {
        "capacity": size,
        "allocatable": size,
        "addresses": [{"type": "Hostname", "address": name}],
        "conditions": [
            {"type": type_, "status": state, "lastTransitionTime": _THEN, "lastHeartbeatTime": _TAKEN}
            for type_, state in states.items()
        ],
        "images": [{"names": [f"registry.example/app-{index + each}:1"], "sizeBytes": 10**8} for each in range(30)],
    }
    return _object(random, "v1", "Node", name, labels=labels) | {
        "spec": {"providerID": f"cloud://{name}"},
        "status": status,
    }


def _container(name: str, image: str, port: int) -> Obj:
    probe = {"httpGet": {"path": "/healthz", "port": port, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    probe |= {"failureThreshold": 3, "successThreshold": 1}
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": f"SETTING_{each}"} for each in range(8)],
        "ports": [{"containerPort": port, "name": name, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }


def _deployment(random: Random, index: int) -> tuple[Obj, Obj]:
    name, hash_, namespace = f"app-{index}", generated_name("5d4f8", random.getrandbits(32)), f"team-{index // 25}"
    pod = {
        "containers": [_container("main", f"registry.example/{name}:1", 8080), _container("proxy", "proxy:1", 9090)],
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    }
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), REPLICAS) | {"observedGeneration": 1}

    def owner(kind: str, called: str, labels: Obj, **metadata: object) -> Obj:
        annotations = {"deployment.kubernetes.io/revision": "1"}
        obj = _object(
            random,
            "apps/v1",
            kind,
            called,
            namespace=namespace,
            generation=1,
            labels=labels,
            annotations=annotations,
            **metadata,
        )
        template = {"metadata": {"labels": labels}, "spec": pod}
        return obj | {
            "spec": {"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": template},
            "status": counts,
        }

    deployment = owner("Deployment", name, {"app": name})
    hashed = {"app": name, "pod-template-hash": hash_}
    return deployment, owner(
        "ReplicaSet", f"{name}-{hash_}", hashed, ownerReferences=[controller_reference(deployment)]
    )


def _pod(random: Random, replica_set: Obj, node: int) -> Obj:
    template, prefix = replica_set["spec"]["template"], f"{replica_set['metadata']['name']}-"
    token, address = generated_name("kube-api-access-", random.getrandbits(32)), f"10.{node // 250}.{node % 250}"
    mounts, own = [{"name": token, "mountPath": _TOKEN_PATH, "readOnly": True}], f"{address}.{random.randrange(2, 250)}"
    started = f"2026-03-{random.randrange(3, 29):02}T{random.randrange(24):02}:{random.randrange(60):02}:00Z"
    spec = template["spec"] | {
        "containers": [each | {"volumeMounts": mounts} for each in template["spec"]["containers"]],
        "volumes": [{"name": token, "projected": {"defaultMode": 420, "sources": _TOKEN_SOURCES}}],
        "nodeName": f"node-{node}",
        "enableServiceLinks": True,
        "preemptionPolicy": "PreemptLowerPriority",
        "priority": 0,
        "serviceAccount": "default",
        "serviceAccountName": "default",
        "tolerations": _TOLERATIONS,
    }
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": started,
        "hostIP": f"{address}.1",
        "hostIPs": [{"ip": f"{address}.1"}],
        "podIP": own,
        "podIPs": [{"ip": own}],
        "conditions": [
            {"type": each, "status": "True", "lastProbeTime": None, "lastTransitionTime": started}
            for each in conditions
        ],
        "containerStatuses": [_container_status(random, each, started) for each in spec["containers"]],
    }
    metadata = {"namespace": replica_set["metadata"]["namespace"], "generateName": prefix, "generation": 1}
    metadata |= {"labels": template["metadata"]["labels"], "ownerReferences": [controller_reference(replica_set)]}
    return _object(random, "v1", "Pod", generated_name(prefix, random.getrandbits(32)), **metadata) | {
        "spec": spec,
        "status": status,
    }


def _container_status(random: Random, container: Obj, started: str) -> Obj:
    return {
        **{key: container[key] for key in ("name", "image", "resources", "volumeMounts")},
        "allocatedResources": container["resources"]["requests"],
        "containerID": f"containerd://{random.getrandbits(256):064x}",
        "imageID": f"{container['image']}@sha256:{random.getrandbits(256):064x}",
        "lastState": {},
        "ready": True,
        "restartCount": 0,
        "started": True,
        "state": {"running": {"startedAt": started}},
    }
