import pytest

import emulator
from emulator import InputError
from emulator.runtime.loading import load_scenario
from tests.support.emulator.bad_input import write


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("thinkTime", "thinktime", "s.yaml:7: schedulers.batch.thinktime: unknown key. Did you mean thinkTime?"),
        ("8Gi", "8GB", "s.yaml:4: nodes.node.capacity.memory: '8GB' is not a quantity"),
        ("8Gi", "100m", "s.yaml:4: nodes.node.capacity.memory: '100m' means thousandths of a byte"),
        ("5s", "5 parsecs", "s.yaml:11: workloads.web.duration: '5 parsecs' is not a duration"),
        ("{cpu: 1}", "{cpu: -1}", "s.yaml:12: workloads.web.requests.cpu: -1 must be greater than or equal to 0"),
        ("scheduler: batch", "scheduler: bach", "s.yaml:10: workloads.web.scheduler: 'bach' is unknown. Did you mean"),
        ("duration: 5s", "trace: none.csv", "s.yaml:11: workloads.web.trace: cannot read"),
        ("duration: 5s", "trace: broken.csv", "broken.csv:3: cpu_milli: 'lots' is not a number"),
        ("duration: 5s", "arrivals: 1s", "s.yaml:11: workloads.web.arrivals: would never end"),
        ("duration: 5s", "scheduler: batch", "s.yaml:11: duplicate key 'scheduler', first given on line 10"),
        ("duration: 5s", "duration: [5s", "not valid YAML"),
        ("count: 2", "count: 2000000000", "s.yaml:4: nodes.node.count: 2,000,000,000 is past the limit"),
        ("duration: 5s", "duration: {normal: 5s}", "s.yaml:11: workloads.web.duration.normal: unknown key"),
        ("kind: Scenario", "expect: ['__import__(os) == 1']", "s.yaml:2: expect.0: '__import__' is not a function"),
    ],
)
def test_a_mistake_is_named_with_its_file_line_and_cause(tmp_path, old, new, message):
    with pytest.raises(InputError) as error:
        load_scenario(write(tmp_path, old, new))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("schedulers.quik.replicas=2", "no entry is named 'quik'. Did you mean quick?"),
        ("schedulers.quick.replica=2", "unknown key. Did you mean replicas?"),
        ("seed", "expected PATH=VALUE"),
    ],
)
def test_a_mistake_in_an_override_names_the_override(assignment, message):
    with pytest.raises(InputError) as error:
        load_scenario("race", [assignment])
    assert str(error.value).startswith(f"--set {assignment}: ")
    assert message in str(error.value)


def test_a_manifests_field_that_has_no_effect_gets_a_warning():
    group = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": {"name": "g"}}
    warnings = load_scenario({"manifests": [group | {"spec": {"networkTopology": {"mode": "hard"}}}]}).warnings
    assert warnings == ["scenario: manifests.0: spec.networkTopology has no effect here"]


def test_a_name_that_yaml_takes_for_a_boolean_stays_a_name_and_replays(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "nodes: [{name: n, capacity: {cpu: 1}, zones: [y]}]\n"
        "workloads: [{name: no, duration: 1s, gang: off}]\n"
        "manifests: [{apiVersion: v1, kind: Node, metadata: {name: shut}, spec: {unschedulable: yes}}]\n"
    )
    first = emulator.run(tmp_path / "s.yaml", overrides=["nodes.n.count=1"])
    first.save(tmp_path / "out")
    for result in (first, emulator.run(tmp_path / "out/scenario.yaml")):
        nodes = {each["metadata"]["name"]: each for each in result.objects() if each["kind"] == "Node"}
        assert nodes["n-0"]["metadata"]["labels"]["topology.kubernetes.io/zone"] == "y"
        assert nodes["shut"]["spec"]["unschedulable"] is True
        assert [(row["workload"], row["node"]) for row in result.table("pods")] == [("no", "n-0")]
