"""What loading makes of a dump: its schedulers, its gaps, and each form of its file."""

import gzip
import json

import pytest
import yaml

from apiserver.model.input import object_streams, text_files
from apiserver.model.input.fields import InputError
from apiserver.model.objects import parse_timestamp
from emulator.experiments.explain.pod import explain_pod
from emulator.runtime.loading import load_scenario
from loadtest.harness.snapshots import cluster_at_rest
from tests.support.apps import app, names, ready
from tests.support.builders import node, pod
from tests.support.dumps import NOW, dumped, dumped_node, pod_of, running
from tests.support.request_table import named, widget

GKE = "gke.io/optimize-utilization-scheduler"
TITLE = "schedlab snapshot, format 1, taken 2026-05-05T05:05:05Z"
END = "# end of snapshot\n"
OBJECTS = json.loads(json.dumps(list(cluster_at_rest(20))))


def as_list(objects):
    return {"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {"resourceVersion": ""}}


FORMS = {
    "snapshot": lambda objects: "".join((f"# {TITLE}\n", *(f"--- {json.dumps(each)}\n" for each in objects), END)),
    "snapshot in JSON": lambda objects: (
        f'{{"apiVersion":"v1","kind":"List","metadata":{{"annotations":{{"schedlab/snapshot":"{TITLE}"}}}},"items":[\n'
        + ",\n".join(map(json.dumps, objects))
        + "\n]}\n"
    ),
    "kubectl's JSON": lambda objects: json.dumps(as_list(objects), indent=4),
    "kubectl's YAML": lambda objects: yaml.dump(as_list(objects), Dumper=yaml.CSafeDumper, sort_keys=False),
}


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "dump").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_scenario({"manifests": [str(tmp_path / "dump")]})

    return load


@pytest.fixture
def only_streamed(monkeypatch):
    """Any file counts as too large to be read whole."""
    monkeypatch.setattr(object_streams, "SMALLEST_STREAMED_BYTES", 0)
    for module in (object_streams, text_files):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 10)


def waiting_for(scheduler):
    return dumped(pod(scheduler[:3], spec={"schedulerName": scheduler}, status={"phase": "Pending"}))


def test_each_scheduler_name_in_a_dump_gets_a_scheduler(make_cluster):
    later = dumped(app("Deployment", "web", pod("web", spec={"schedulerName": "second"})))
    cluster = make_cluster(
        schedulers=None, manifests=[dumped_node("n"), waiting_for(GKE), waiting_for("volcano"), later]
    )
    cluster.advance("1m")
    assert len(names(ready(cluster))) == 3
    assert [each.engine for each in cluster.virtual.scenario.schedulers] == ["kube", "kube", "kube", "volcano"]
    assert len(load_scenario(cluster.virtual.scenario.document).schedulers) == 4


@pytest.mark.parametrize(
    ("scenario", "overrides", "count"),
    [({"schedulers": [{}]}, [], 1), ({}, ["schedulers=[{name: own}]"], 1), ({}, ["schedulers.0.replicas=2"], 2)],
)
def test_schedulers_that_are_listed_get_no_company(scenario, overrides, count):
    assert len(load_scenario(scenario | {"manifests": [waiting_for(GKE)]}, overrides).schedulers) == count


def test_all_that_a_dump_lacks_is_named_in_one_warning():
    spec = {"priorityClassName": "gold", "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
    users = [dumped(pod(name, on="n", spec=spec, status=running())) for name in "ab"]
    orphan = pod_of(dumped(app("DaemonSet", "agent")), "agent-a", "n")
    (warning,) = load_scenario({"manifests": [dumped_node("n"), *users, orphan, dumped(widget())]}).warnings
    assert [warning.count(name) for name in ("gold", "default/data", "default/agent", "Widget")] == [1] * 4
    kinds = (
        "priorityclasses,persistentvolumeclaims,daemonsets,customresourcedefinitions,persistentvolumes,storageclasses"
    )
    assert f"`kubectl get {kinds} -A -o yaml`" in warning


def test_a_newer_clusters_field_gets_one_warning():
    pods = [dumped(pod(name, spec={"novelty": 1})) for name in "abc"]
    (warning,) = load_scenario({"manifests": pods}).warnings
    assert "novelty: unknown field" in warning


def test_kinds_of_kubernetes_that_are_not_served_are_left_out():
    others = [named("v1", "ComponentStatus", "etcd"), dumped(named("networking.k8s.io/v1", "IPAddress", "10.0.0.1"))]
    (warning,) = load_scenario({"manifests": others}).warnings
    assert warning.endswith("not served, and are left out: ComponentStatus, IPAddress")


def test_a_clusters_own_machinery_does_not_stop_the_load():
    hook = {"name": "a.example.com", "clientConfig": {"url": "https://127.0.0.1:1"}, "matchConditions": [{"name": "n"}]}
    hooks = named("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "inject", webhooks=[hook])
    events = [dumped(named(version, "Event", "twice")) for version in ("v1", "events.k8s.io/v1")]
    loaded = load_scenario(
        {"manifests": [dumped(hooks), *events, dumped(named("apiregistration.k8s.io/v1", "APIService", "v1."))]}
    )
    assert "manifests.0: is left out" in loaded.warnings[0]
    assert loaded.setup[-1].body["metadata"]["name"] == "v1."


def test_explain_needs_no_namespaces(tmp_path):
    (tmp_path / "dump").write_text(json.dumps([dumped_node("n"), dumped(pod("web"), namespace="shop")]))
    assert explain_pod("shop/web", None, [tmp_path / "dump"], None, None, pytest.fail).feasible == ["n"]


@pytest.mark.parametrize("text", ["", "\n", "# nothing\n", gzip.compress(b"")])
def test_an_empty_file_is_an_error(load, text):
    with pytest.raises(InputError, match="dump:1: is empty"):
        load(text)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n").encode())])
def test_a_file_of_any_size_gives_the_same_objects(load, only_streamed, form, pack):
    loaded, inline = load(pack(FORMS[form](OBJECTS))), load_scenario({"manifests": OBJECTS})
    assert (loaded.setup, loaded.warnings) == (inline.setup, [])
    assert loaded.calendar == (parse_timestamp(TITLE.split()[-1]) if "snapshot" in form else inline.calendar)


def test_the_pods_of_a_snapshot_share_their_containers(load):
    pods = [each.body for each in load(FORMS["snapshot"](OBJECTS)).setup if each.resource == "pods"]
    assert (len(pods), len({id(each["spec"]["containers"]) for each in pods})) == (20, 1)


def test_an_edited_snapshot_is_read_whole_and_keeps_its_time(load):
    loaded = load(FORMS["snapshot"](OBJECTS[:1]) + "---\n" + yaml.safe_dump(node("added")))
    assert (len(loaded.nodes), loaded.calendar) == (2, parse_timestamp(TITLE.split()[-1]))


def test_a_snapshot_whose_lines_end_in_cr_has_all_its_objects(load):
    assert load(FORMS["snapshot"](OBJECTS).replace("\n", "\r")).setup == load(FORMS["snapshot"](OBJECTS)).setup


def test_a_list_with_anchors_is_read_whole(load, monkeypatch):
    monkeypatch.setattr(object_streams, "SMALLEST_STREAMED_BYTES", 0)
    first = dumped_node("a")
    text = FORMS["kubectl's YAML"]([first, dumped_node("b") | {"status": first["status"]}])
    assert "*id001" in text and load(text).calendar == parse_timestamp(NOW)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("32", "lots", "expected a quantity"), ("Node", "Nod", "Did you mean v1 Node"), ("node-0", "No", "is invalid")],
)
def test_a_bad_object_is_named_with_its_line(load, only_streamed, form, old, new, cause):
    bad = json.loads(json.dumps(OBJECTS[0]).replace(f'"{old}"', f'"{new}"'))
    before, text = FORMS[form](OBJECTS[1:3]), FORMS[form]([*OBJECTS[1:3], bad])
    with pytest.raises(InputError, match=cause) as raised:
        load(text)
    assert before.count("\n") - 6 <= int(str(raised.value).split(":")[1]) <= text.count("\n")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode())])
def test_a_file_that_is_cut_short_is_refused(load, only_streamed, form, pack):
    whole = pack(FORMS[form](OBJECTS))
    with pytest.raises(InputError, match=r"dump:\d+: .*(ends in the middle|cannot read on|not valid YAML)"):
        load(whole[: len(whole) // 2])


@pytest.mark.parametrize("form", ["snapshot", "snapshot in JSON"])
@pytest.mark.parametrize("lines", [1, 5, -1])
def test_a_snapshot_that_is_cut_at_the_end_of_a_line_is_refused(load, form, lines):
    kept = FORMS[form](OBJECTS).splitlines(keepends=True)[:lines]
    with pytest.raises(InputError, match=rf"dump:{len(kept)}: .*cut short"):
        load("".join(kept))


def test_objects_may_be_added_after_the_end_of_a_snapshot(load):
    scenario = load(FORMS["snapshot"](OBJECTS) + f"--- {json.dumps(node('added'))}\n")
    assert "added" in [each.name for each in scenario.nodes]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"# {TITLE.replace('format 1', 'format 2')}\n", "dump:1: the snapshot has format 2"),
        ("# schedlab snapshot, format 1, taken today\n", "dump:1: the snapshot's time"),
        (f"# {TITLE}\n--- 7\n{END}", "dump:2: expected keys and values"),
        (f"# {TITLE}\n--- {'[' * 200}{']' * 200}\n", "dump:2: nested deeper"),
        ('{"level": "info"}\n{"level": "warn"}\n', "dump:1: apiVersion: is required"),
    ],
)
def test_a_foreign_file_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)
