"""Findings on scenarios that are no built-in examples. tests/e2e/test_examples.py checks those."""

import pytest

import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.meter import Meter
from emulator.report.findings.ranking import findings
from emulator.report.runs import sections_of
from emulator.report.saved import sections_from
from emulator.runtime.loading import load_scenario
from emulator.scenario.add_on import AddOn
from tests.support.emulator.true_findings import check_finding, selected

NODES = [{"name": "n", "count": 2, "capacity": {"cpu": 2, "memory": "8Gi"}}]
WEB = {"name": "web", "as": "Deployment", "tasks": 2, "requests": {"cpu": 1}}


def run(**scenario):
    return emulator.run({"duration": "100s", "nodes": NODES} | scenario)


def said(result):
    return findings({"run": result}, BUILT_IN.meters)


def section(title, **results):
    return next(each for each in sections_of(results, BUILT_IN.meters, BUILT_IN.sections) if each.title == title)


def service(kind, replicas, **spec):
    pod = {"containers": [{"name": "main", "image": "app", "resources": {"requests": {"cpu": 1}}}]}
    template = {"metadata": {"labels": {"app": "a"}}, "spec": pod}
    spec |= {"replicas": replicas, "selector": {"matchLabels": {"app": "a"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec}


@pytest.mark.parametrize(("stuck", "first"), [(1, "After kill node/n-0 at 60 s"), (3, "Pods waited")])
def test_the_same_two_events_change_places_with_the_harm_that_they_did(stuck, first):
    # The fault takes 3 pods for 40 s, and each pod that fits nowhere waits for 100 s.
    on_the_node = WEB | {"tasks": 3, "requests": {"cpu": 0.1}, "template": {"spec": {"nodeName": "n-0"}}}
    too_big = {"name": "big", "as": "Pod", "tasks": stuck, "requests": {"cpu": 3}}
    result = run(workloads=[on_the_node, too_big], timeline=[{"at": "60s", "kill": "node/n-0"}])
    found = said(result)
    assert found[0].text.startswith(first)
    assert sorted(each.harm for each in found[:2]) == pytest.approx(sorted([120, stuck * 100]), rel=0.01)
    assert {len(selected(each.pods, result)) for each in found[:2]} == {3, stuck}


def test_a_node_that_never_came_back_is_shown_though_it_did_the_least_harm():
    pauses = [
        {"at": at, verb: "scheduler/default-scheduler", "for": "5s"}
        for at, verb in zip(range(1, 80, 10), ["pause", "partition"] * 4, strict=True)
    ]
    nodes = [*NODES, {"name": "spare", "capacity": {"cpu": 1}, "taints": ["spare=yes:NoSchedule"]}]
    work = [{"name": "w", "as": "Pod", "arrivals": "2s", "duration": "1s"}]
    result = run(nodes=nodes, workloads=work, timeline=[*pauses, {"at": "90s", "kill": "node/spare-0"}])
    shown, more = section("Findings", run=result).folded_findings()
    assert [each.harm >= 1 for each in shown] == [True] * 5 + [False]
    assert "The node spare-0 never came back." in shown[-1].text
    assert len(shown) + len(more) == len(said(result))


def test_many_faults_of_a_kind_share_a_finding_that_names_each_lost_node():
    kills = [{"at": 10 + index, "kill": f"node/n-{index}"} for index in range(6)]
    result = run(nodes=[NODES[0] | {"count": 8}], workloads=[WEB | {"tasks": 8}], timeline=kills)
    first = said(result)[0]
    assert "n-0, n-1, n-2, n-3, n-4 and n-5 never came back" in first.lead
    assert first.harm == pytest.approx(sum(90 - index for index in range(6)), rel=0.01)
    assert len(selected(first.pods, result)) == 6


def test_one_stuck_pod_is_not_lost_in_a_low_mean():
    work = [{"name": "w", "as": "Pod", "jobs": 60, "arrivals": "10ms"}, {"name": "big", "requests": {"cpu": 3}}]
    result = run(duration="3s", workloads=work)
    assert result.meanPodWaitSeconds < 0.1
    assert "1 of 61 pods waited" in said(result)[0].text
    check_finding(said(result)[0], result, 0)


def test_a_job_that_never_had_a_pod_to_wait_comes_first():
    spec = {"containers": [{"name": "main", "image": "app"}], "restartPolicy": "Never"}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}}
    result = run(workloads=[WEB], manifests=[job | {"spec": {"suspend": True, "template": {"spec": spec}}}])
    assert said(result)[0].text.startswith("1 job from manifests or the API never started, after 100 s")


@pytest.mark.parametrize(
    ("kind", "sizes", "waited"),
    [("Deployment", [10], 100), ("Deployment", [1, 10], 80), ("StatefulSet", [10], 100), ("Deployment", [1, 4], None)],
)
def test_a_service_that_is_short_of_a_size_which_it_never_reached_has_not_started(kind, sizes, waited):
    first, *later = (service(kind, size) for size in sizes)
    result = run(manifests=[first], timeline=[{"at": "20s", "apply": [each]} for each in later])
    figures, (job,), text = result.workloads.other, result.table("jobs"), str(said(result))
    assert (figures.neverStarted, job["outcome"]) == ((1, "Waiting") if waited else (0, "Running"))
    assert figures.toStart.max == pytest.approx(waited or 0, abs=0.1)
    assert ("has only 4 of 10 replicas ready" in text, "started after" in text) == (bool(waited), not waited)


def test_the_pods_that_a_quota_holds_back_are_in_the_queue_though_none_exists():
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": 1}}}
    result = run(manifests=[quota], workloads=[WEB | {"tasks": 4, "start": 1}])
    assert result.pods.pending == 0
    assert section("Over time", run=result).charts[0]["data"][0]["y"][-1] == 3
    assert said(result)[0].pods == PodSelection(jobs=("default/web-0",))


@pytest.mark.parametrize(
    ("opening", "description"),
    [
        ("# One\n# idea.\n#\n# Notes.\n", "One idea."),
        ("# s.yaml\n# yaml-language-server: $schema=s.json\n# An idea.\n", "An idea."),
        ("# A comment.\nseed: 2\ndescription: 'A key: it wins.'\n", "A key: it wins."),
        ("seed: 2\n# Too late.\n", ""),
    ],
)
def test_the_description_is_the_key_or_the_opening_comment_and_survives_saving(tmp_path, opening, description):
    (tmp_path / "s.yaml").write_text(f"{opening}nodes: [{{name: a, capacity: {{cpu: 1}}}}]\n")
    emulator.run(tmp_path / "s.yaml").save(tmp_path / "out")
    assert sections_from([tmp_path / "out"], BUILT_IN.meters, BUILT_IN.sections)[0].caption == description
    assert load_scenario(tmp_path / "out/scenario.yaml").document.get("description", "") == description


class Alarm(Meter):
    @staticmethod
    def findings(evidence):
        yield Finding(f"{evidence.result.pods.started} pods ran.", PodSelection(nodes=("n-0",)), harm=float("inf"))


ALARM = AddOn("alarm", meters=[Alarm])


def test_a_users_meter_gives_findings_that_a_saved_run_shows_without_its_code(tmp_path):
    run(workloads=[WEB | {"tasks": 9}], addOns=[f"{__name__}:ALARM"]).save(tmp_path)
    first = sections_from([tmp_path], BUILT_IN.meters, BUILT_IN.sections)[0].findings[0]
    assert (first.text, first.pods) == ("4 pods ran.", PodSelection(nodes=("n-0",)))
