"""Manifests read as kubectl reads them; and a scenario's names, which stay as they were written."""

import gzip
import json

import pytest

import emulator
from emulator import InputError
from emulator.runtime.loading import load_scenario
from tests.support.emulator.manifest_text import bodies, load


def pod(spec="", container="", name="p"):
    spec = f"{{containers: [{{name: c, image: i, {container}}}], {spec}}}"
    return f"apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec: {spec}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pod("nodeSelector: {a: no}"), "m.yaml:4: spec.nodeSelector.a: kubectl reads no as false, and a string is"),
        (pod("nodeSelector: {a: 1.10}"), 'kubectl reads 1.10 as 1.1, and a string is expected. Quote it: "1.10"'),
        (pod("nodeSelector: {a: 010}"), "kubectl reads 010 as 8"),
        (pod("nodeSelector: {on: a, yes: b}"), "m.yaml:4: spec.nodeSelector.on: duplicate key"),
        (pod("priority: '010'"), "m.yaml:4: spec.priority: expected a whole number"),
        (pod() + "kind: Pod\n", "m.yaml:5: duplicate key 'kind', first given on line 2"),
        ('{"a": 1}\n{"b": 1,\n"b": 2}', "m.yaml:3: duplicate key 'b', first given on line 2"),
        ("a:\n\tb: 1\n", "m.yaml:2: not valid YAML: it is indented with a tab"),
        ("a:\xa01\nb: 2\n", "m.yaml:1: not valid YAML: it has a no-break space"),
        (pod() + "status:\n\xa0\xa0phase: Failed\n", "m.yaml:6: not valid YAML: it has a no-break space"),
        ("a: 1\nb: {{ .Values.b }}\n", "m.yaml:2: a key is a single value, and this is not: it looks like a template"),
        ("a: 1\nb: \x1b[0m\n", "m.yaml:2: not valid YAML: unacceptable character"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line_and_cause(tmp_path, text, message):
    with pytest.raises(InputError) as error:
        load(tmp_path, text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "held", "message"),
    [
        (pod(container="resources: {limits: {memory: 100m}}"), '"100m"', "thousandths of a byte. Did you mean 100Mi?"),
        (pod("nodeSelector: {y: a}"), '{"true": "a"}', 'spec.nodeSelector.y: kubectl reads this key as "true"'),
        (pod("hostname: a, <<: {hostname: b}"), '"hostname": "b"', "spec.hostname: has no effect: kubectl lets line 4"),
        (pod(container="env: [{name: A, value: 80}, {name: B, value: 1}]"), '"80"', '80 is read as "80", and so are'),
        (pod(container="livenessProbe: {tcpSocket: {port: '80'}}"), '"port": 80', "A real API server would refuse it"),
    ],
)
def test_what_is_read_but_may_not_be_meant_gets_one_warning(tmp_path, text, held, message):
    loaded = load(tmp_path, text)
    (warning,) = loaded.warnings
    assert "m.yaml:4: " in warning and message in warning
    assert held in json.dumps(bodies(loaded))


def test_pods_come_from_an_api_servers_list_and_from_a_stream_of_json(tmp_path):
    a, b, c = ({"metadata": {"name": name}, "spec": {"containers": [{"name": "c", "image": "i"}]}} for name in "abc")
    c["metadata"]["annotations"] = {"mood": "\U0001f600 \\ud83d\\ude00"}
    values = [{"kind": "PodList", "items": [a, b]}, {"kind": "List"}, {"kind": "Pod", **c}]
    pods = bodies(load(tmp_path, "\n".join(json.dumps({"apiVersion": "v1", **value}) for value in values)))
    assert [(each["kind"], each["metadata"]["name"]) for each in pods] == [("Pod", "a"), ("Pod", "b"), ("Pod", "c")]
    assert pods[2]["metadata"]["annotations"] == c["metadata"]["annotations"]


def test_a_folder_gives_its_manifests_and_names_the_folders_that_it_leaves(tmp_path):
    (tmp_path / "a.YML").write_text(f"\ufeff{pod(name='a')}\ufeff---\n{pod(name='b')}")
    (tmp_path / "c.yaml.gz").write_bytes(gzip.compress(pod(name="c").encode()))
    (tmp_path / "._a.YML").write_bytes(b"\0\5\x16\7")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/d.yaml").write_text(pod(name="d"))
    loaded = load_scenario({"manifests": str(tmp_path)})
    assert [each["metadata"]["name"] for each in bodies(loaded)] == ["a", "b", "c"]
    assert loaded.warnings == [
        f"scenario: manifests: the folders in {tmp_path} are not read: more. Name each one to read it"
    ]


@pytest.mark.filterwarnings("ignore:.*is octal in YAML")
def test_a_scenarios_labels_stay_as_written_and_replay(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "x-labels: &labels {version: 1.10, rack: 010, n: no}\n"
        "nodes:\n-\n- {name: a, count: 010, capacity: {cpu: 1.50}, labels: *labels}\n"
        "schedulers: [null, {name: s}]\n"
        "workloads: [{name: w, duration: 1e1, template: {spec: {nodeSelector: *labels, hostPID: yes}}}]\n"
    )
    overrides = ["nodes.a.labels.row=01"]
    (warning,) = load_scenario(tmp_path / "s.yaml").warnings
    assert warning.endswith("s.yaml:4: nodes.a.count: 010 is octal in YAML, and so 8. Drop the 0 if it is not meant")
    first = emulator.run(tmp_path / "s.yaml", overrides=overrides)
    first.save(tmp_path / "out")
    for result in (first, emulator.run(tmp_path / "out/scenario.yaml")):
        nodes = [each["metadata"]["labels"] for each in result.objects() if each["kind"] == "Node"]
        assert [[each[key] for key in ("version", "rack", "n", "row")] for each in nodes] == [
            ["1.10", "010", "no", "01"]
        ] * 8
        assert [row["phase"] for row in result.table("pods")] == ["Succeeded"]
        assert result.digest == first.digest
