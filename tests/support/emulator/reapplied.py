"""Two versions of an application, of which the second leaves out much of the first."""

from apiserver.model.objects import merge_patch
from tests.support.apps import deployment
from tests.support.request_table import named


def _web(metadata, pod, **spec):
    return merge_patch(deployment("web", 0, **spec), {"metadata": metadata, "spec": {"template": {"spec": pod}}})


def _main(**more):
    return {"name": "main", "image": "app:1", **more}


FIRST = [
    _web(
        {"labels": {"old": "yes"}, "finalizers": ["example.com/old"]},
        {
            "nodeSelector": {"pool": "old"},
            "containers": [
                _main(env=[{"name": "A", "value": "1"}, {"name": "B", "value": "2"}], args=["-v"]),
                {"name": "side", "image": "side:1", "readinessProbe": {"tcpSocket": {"port": 1}}},
            ],
            "volumes": [{"name": "data"}],
        },
    ),
    named("v1", "Service", "dns", spec={"type": "NodePort", "ports": [{"name": "tcp", "port": 53}]}),
    named("policy/v1", "PodDisruptionBudget", "web", spec={"minAvailable": 1}),
    named("v1", "ConfigMap", "web", data={"a": "1", "b": "2"}),
]
SECOND = [
    _web(
        {},
        {
            "containers": [_main(env=[{"name": "C", "value": "3"}, {"name": "A", "value": "1"}])],
            "volumes": [{"name": "data", "configMap": {"name": "web"}}],
        },
        strategy={"type": "Recreate"},
    ),
    named(
        "v1",
        "Service",
        "dns",
        spec={"ports": [{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]},
    ),
    named("policy/v1", "PodDisruptionBudget", "web", spec={"maxUnavailable": 1}),
    named("v1", "ConfigMap", "web", data={"a": "1"}),
]
