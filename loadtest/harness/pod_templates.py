"""Pod templates of the size and variety that Deployments have: 2.5 to 4.6 kB of JSON each, and no two alike."""

from collections.abc import Iterator
from random import Random

from msgspec import json

from apiserver.model.objects import Obj

_SIDECARS = ("proxy", "log-shipper", "exporter")
_SETTINGS = (
    "LOG_LEVEL",
    "CACHE_URL",
    "QUEUE_URL",
    "TIMEOUT",
    "WORKERS",
    "REGION",
    "FEATURES",
    "TRACE_URL",
    "POOL_SIZE",
)
_OWN_FIELDS = {"POD_NAME": "metadata.name", "POD_NAMESPACE": "metadata.namespace", "POD_IP": "status.podIP"}
_TAINTS = ("dedicated", "spot", "arch")


def pods_from_templates(names: list[str], templates: int) -> Iterator[bytes]:
    """Yield a pod as JSON for each name. The templates take turns, so neighbours are never alike."""
    made = [template(number) for number in range(templates)]
    for index, name in enumerate(names):
        each = made[index % templates]
        metadata = {"name": name, **each["metadata"]}
        yield json.encode({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": each["spec"]})


def template(number: int) -> Obj:
    """Return a template with one to three containers. A third of the templates have an init container too."""
    random, app = Random(number), f"service-{number}"
    labels = {
        "app.kubernetes.io/name": app,
        "app.kubernetes.io/version": f"1.{random.randrange(40)}.{random.randrange(10)}",
        "app.kubernetes.io/component": random.choice(("api", "web", "worker")),
        "app.kubernetes.io/managed-by": "Helm",
        "team": f"team-{random.randrange(30)}",
        "pod-template-hash": random.randbytes(5).hex(),
    }
    annotations = {
        "checksum/config": random.randbytes(32).hex(),
        "prometheus.io/scrape": "true",
        "prometheus.io/port": str(random.randrange(9000, 9100)),
    }
    volumes: list[Obj] = [
        {"name": "config", "configMap": {"name": f"{app}-config"}},
        {"name": "tls", "secret": {"secretName": f"{app}-tls"}},
        {"name": "scratch", "emptyDir": {"sizeLimit": f"{random.randint(1, 4)}Gi"}},
        _service_account_volume(),
    ]
    names = ["main", *random.sample(_SIDECARS, random.randint(0, 2))]
    spec = {
        "containers": [_server(random, app, name, 8000 + index, volumes) for index, name in enumerate(names)],
        "volumes": volumes,
        "serviceAccountName": app,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000 + number, "fsGroup": 2000},
        "terminationGracePeriodSeconds": random.choice((30, 45, 60)),
        "imagePullSecrets": [{"name": "registry"}],
        "tolerations": [
            {"key": key, "operator": "Equal", "value": labels["team"], "effect": "NoSchedule"}
            for key in random.sample(_TAINTS, random.randint(1, 2))
        ],
    }
    if number % 3 == 0:
        spec["initContainers"] = [_container(random, app, "migrate", volumes[:1], settings=2)]
    return {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}


def _server(random: Random, app: str, name: str, port: int, volumes: list[Obj]) -> Obj:
    is_main = name == "main"
    container = _container(
        random, app, name, volumes if is_main else volumes[2:], random.randint(5, 9) if is_main else 2
    )
    container["ports"] = [{"name": f"http-{port}", "containerPort": port}]
    container["readinessProbe"] = {"httpGet": {"path": "/ready", "port": port}, "periodSeconds": random.randint(5, 15)}
    if is_main:
        container["livenessProbe"] = {"httpGet": {"path": "/live", "port": port}, "initialDelaySeconds": 15}
        password = {"secretKeyRef": {"name": f"{app}-database", "key": "password"}}
        container["env"].append({"name": "DATABASE_PASSWORD", "valueFrom": password})
        container["env"] += [
            {"name": key, "valueFrom": {"fieldRef": {"fieldPath": path}}} for key, path in _OWN_FIELDS.items()
        ]
    return container


def _container(random: Random, app: str, name: str, volumes: list[Obj], settings: int) -> Obj:
    millicores, mebibytes = random.randrange(20, 300, 10), random.randrange(32, 512, 16)
    return {
        "name": name,
        "image": f"registry.example/{app}/{name}:{random.randbytes(4).hex()}",
        "args": [f"--name={app}", f"--config=/mnt/config/{name}.yaml"],
        "env": [{"name": key, "value": random.randbytes(8).hex()} for key in random.sample(_SETTINGS, settings)],
        "resources": {
            "requests": {"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"},
            "limits": {"memory": f"{2 * mebibytes}Mi"},
        },
        "volumeMounts": [{"name": volume["name"], "mountPath": f"/mnt/{volume['name']}"} for volume in volumes],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _service_account_volume() -> Obj:
    sources = [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]
    return {"name": "api-access", "projected": {"sources": sources}}
