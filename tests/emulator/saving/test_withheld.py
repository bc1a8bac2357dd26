"""No saved file holds a Secret's data, an env value, a command or a last-applied annotation from a dump or the API."""

import base64
import json

import pytest
import yaml

import emulator
from apiserver.model.emulation.behaviour import command_script
from emulator import Result
from emulator.saving.messages import MessageFilter
from emulator.saving.redaction import Redactor
from tests.support.commands import schedlab, serving

pytestmark = pytest.mark.filterwarnings("ignore::emulator.InputWarning")

ENCODED = base64.b64encode(b"CANARY-data").decode()
APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": '{"a":"CANARY-applied"}'}
NODES = [{"name": "n", "capacity": {"cpu": 8, "memory": "8Gi"}}]


def pod_spec(name, **more):
    hook = {"exec": {"command": ["check", f"CANARY-{name}-exec"]}}
    container = {"name": "c", "image": "x", "env": [{"name": "PASSWORD", "value": f"CANARY-{name}-env"}]}
    main = {"command": ["sh", "-c"], "args": [f"login --token=CANARY-{name}-arg; sleep 3"]}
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


def test_nothing_of_a_dump_is_in_a_comparison_though_expect_lines_read_it(tmp_path):
    (tmp_path / "dump.yaml").write_text(yaml.safe_dump_all(dump()))
    lines = ["pod/api.spec.containers.0.env.0.value < D", "secret/db.data.a != null", "pod/api.spec != null"]
    (tmp_path / "s.json").write_text(json.dumps(scenario("dump.yaml", *lines, "pod/api.status.phase == Succeeded")))
    done = schedlab("compare", "s.json", "--engines", "kube,omega", "--out", "o", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert leaks(tmp_path / "o") == []
    saved = Result.load(tmp_path / "o/kube")
    assert [line["found"] for line in saved.expect] == [*["withheld"] * 3, "Succeeded == Succeeded"]
    assert "bad flag [withheld]=[withheld]" in [each["message"] for each in saved.events()]
    assert {"ControllerRevision", "ReplicaSet", "Widget"} <= {each["kind"] for each in saved.objects()}
    web = next(each for each in saved.objects() if each["kind"] == "Deployment")
    assert web["spec"]["selector"]["matchLabels"] == {"app": "web", "env": "prod"}


def test_a_pasted_dump_is_withheld_and_runs_again_to_the_same_digest(tmp_path):
    objects = dump()
    replica_set = dumped("apps/v1", "ReplicaSet", "web-abc", spec=app("web"))
    replica_set["metadata"]["labels"] = app("web")["selector"]["matchLabels"]
    first = emulator.run(scenario([*objects, replica_set]))
    first.save(tmp_path / "1")
    assert leaks(tmp_path / "1") == []
    assert "CANARY" in json.dumps(first.objects())
    again = emulator.run(tmp_path / "1/scenario.yaml")
    assert (again.digest, again.pods.succeeded) == (first.digest, 2)


def test_what_the_author_wrote_stays_in_the_scenario_but_for_a_secret(tmp_path):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "gone"}, "spec": pod_spec("own")}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "hunter2"}}
    emulator.run(scenario([pod, secret])).save(tmp_path)
    assert yaml.safe_load((tmp_path / "scenario.yaml").read_text())["manifests"] == [
        pod,
        secret | {"stringData": {"a": ""}},
    ]


def test_a_result_that_was_saved_with_its_secrets_is_saved_again_without(tmp_path):
    result = emulator.run(scenario(dump()))
    (old := tmp_path / "old").mkdir()
    (old / "result.json").write_text(result.to_json())
    for name in ("objects.json", "events.jsonl", "scenario.yaml"):
        (old / name).write_text(result.open(name).read())
    Result.load(old).save(tmp_path / "new")
    assert (len(leaks(old)), leaks(tmp_path / "new")) == (3, [])


@pytest.mark.parametrize(
    "container",
    [
        {"command": ["sleep"], "args": ["30"]},
        {"command": ["sh", "-c", "x --key=1; sleep 0.1; sleep 0.2; sleep 100m; exit 3"]},
        {"command": ["sh", "-c", "exit 0"]},
        {"args": ["sleep 0.00001"]},
        {"command": ["sh", "-c"], "args": ["while true; do sleep 5; done"]},
        {"command": ["serve"]},
    ],
)
def test_a_stand_in_runs_as_long_as_the_command_and_exits_as_it_does(container):
    redacted = Redactor().redacted(container)
    assert command_script(redacted, None) == command_script(container, None)
    assert all(word.startswith(("withheld-", "; sleep ")) for words in redacted.values() for word in words)


def test_a_message_loses_the_values_and_keeps_plain_words_and_names():
    messages = MessageFilter(["node", "--host=web-0", "--password=hunter2", "open sesame"], names=["web-0"])
    assert (
        messages.text("1 node(s) refuse web-0: hunter2, open sesame")
        == "1 node(s) refuse web-0: [withheld], [withheld]"
    )


def test_nothing_from_the_api_is_saved_by_a_live_cluster_whose_state_is_in_the_same_folder(tmp_path):
    state, objects = tmp_path / "state", dump()
    with serving(state, "up", "--store", "memory", "--out", state) as served:
        paths = {"Secret": "api/v1", "Pod": "api/v1", "Event": "api/v1", "Deployment": "apis/apps/v1"}
        for obj in (each for each in objects if each["kind"] in paths):
            del obj["metadata"]["uid"]
            path = f"/{paths[obj['kind']]}/namespaces/default/{obj['kind'].lower()}s"
            assert served.request("POST", path, obj)[0] == 201
        assert served.request("DELETE", "/api/v1/namespaces/default/pods/gone?gracePeriodSeconds=0")[0] == 200
    assert served.process.returncode == 0, served.output()
    assert leaks(state) == []
    assert {"Secret", "Deployment"} <= {each["kind"] for each in Result.load(state).objects()}
