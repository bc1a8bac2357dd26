"""Pods whose use of CPU and memory is known."""

from tests.support.node_pods import user

PODS_TO_WATCH = [
    user("plain", {"cpu": "250m", "memory": "64Mi"}, labels={"app": "web"}),
    user("busy", {"cpu": "500m"}, {"cpu": 1, "memory": "1Gi"}, {"cpu": 2, "memory": "100Mi", "page-cache": "200Mi"}),
    user("leak", None, {"memory": "100Mi"}, {"memory": "0s=0,2s=200Mi"}, on="n-1", restartPolicy="Always"),
]
