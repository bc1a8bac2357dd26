"""Objects with confidential values, and a search for them in saved files."""

import base64
import json

ENCODED = base64.b64encode(b"CANARY-data").decode()
APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": '{"a":"CANARY-applied"}'}
NODES = [{"name": "n", "capacity": {"cpu": 8, "memory": "8Gi"}}]


def pod_spec(name, **more):
    hook = {"exec": {"command": ["check", f"CANARY-{name}-exec"]}}
    container = {"name": "c", "image": "x", "env": [{"name": "PASSWORD", "value": f"CANARY-{name}-env"}]}
    main = {"command": ["sh", "-c"], "args": [f"echo --token=CANARY-{name}-arg; sleep 3"]}
    return {
        "initContainers": [container | {"name": "init", "command": [f"CANARY-{name}-init"]}],
        "containers": [container | main | {"livenessProbe": hook, "lifecycle": {"preStop": hook}}],
        **more,
    }


def dumped(api_version, kind, name, **fields):
    metadata = {"name": name, "namespace": "default", "uid": f"uid-{name}", "annotations": APPLIED}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def app(name):
    labels = {"app": name, "env": "prod"}
    return {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod_spec(name)}}


def event(name, message):
    about = {"kind": "Pod", "namespace": "default", "name": "gone"}
    return dumped("v1", "Event", name, involvedObject=about, reason="Failed", message=message)


def dump():
    job = {"template": {"spec": pod_spec("job", restartPolicy="Never")}}
    last = {"name": "c", "state": {"terminated": {"exitCode": 1, "message": "CANARY-last-words"}}}
    ended = {"phase": "Failed", "containerStatuses": [last]}
    names = {"plural": "widgets", "kind": "Widget"}
    versions = [{"name": "v1", "served": True, "storage": True}]
    definition = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions}
    return [
        dumped("v1", "Secret", "db", data={"a": ENCODED}, stringData={"b": "CANARY-string"}),
        dumped("v1", "Pod", "api", spec=pod_spec("api", restartPolicy="Never")),
        dumped("v1", "Pod", "gone", spec=pod_spec("gone")),
        dumped("apps/v1", "Deployment", "web", spec=app("web")),
        dumped("apps/v1", "StatefulSet", "store", spec=app("store")),
        dumped("batch/v1", "Job", "job", spec=job),
        dumped("batch/v1", "CronJob", "cron", spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}),
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        | {"metadata": {"name": "widgets.example.com"}, "spec": definition},
        dumped(
            *("example.com/v1", "Widget", "w"),
            spec={"workers": [{"env": {"A": "CANARY-map"}, "command": "run CANARY-line"}], "raw": json.dumps(job)},
            status={"conditions": [{"message": "cannot run CANARY-line with CANARY-data"}]},
        ),
        dumped("v1", "Pod", "done", spec=pod_spec("done", restartPolicy="Never", nodeName="n-0"), status=ended),
        event("quotes", "bad flag --token=CANARY-gone-arg"),
        event("probe", "Liveness probe failed: CANARY-output"),
    ]


def scenario(manifests, *expect):
    timeline = [{"at": "1s", "delete": "pod/gone"}]
    return {"duration": "40s", "nodes": NODES, "manifests": manifests, "timeline": timeline, "expect": list(expect)}


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {"objects.json", "events.jsonl", "scenario.yaml"} <= {path.name for path in files}
    return [path.name for path in files if any(each in path.read_text() for each in ("CANARY", ENCODED))]
