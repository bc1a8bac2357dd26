import pytest

from emulator.addons.built_in import BUILT_IN
from emulator.measure.meters.availability.node_outages import NodeOutages
from emulator.measure.recorder import Recorder
from emulator.report.dashboard.faults import faults_panel
from emulator.report.dashboard.history import history_sections
from emulator.report.dashboard.nodes import nodes_panel
from emulator.report.dashboard.page import render_content
from emulator.report.dashboard.pods import pending_panel, running_panel
from emulator.report.dashboard.snapshot import Snapshot
from emulator.report.dashboard.workloads import workloads_panel
from tests.support.builders import job, pod

KUBE = [{"name": "default-scheduler"}]


@pytest.fixture
def watched(make_cluster):
    """Return a cluster, and a function that advances it and takes a snapshot as a live server does."""

    def make(count=2, **scenario):
        cluster = make_cluster(nodes=[{"name": "node", "count": count, "capacity": {"cpu": 2}}], **scenario)
        registry = cluster.registry
        recorder = Recorder(cluster.virtual.recorder.plan, registry.cache, [*BUILT_IN.meters, NodeOutages])
        recorder.catch_up(registry.cache.as_additions(0.0))
        registry.observers = [*registry.observers, recorder]

        def after(duration):
            cluster.advance(duration)
            return Snapshot.of(registry.cache, recorder, recorder.dashboard_result(cluster.now), registry.outage or "")

        return cluster, after

    return make


def cells(panel, listing=0):
    return [list(row.cells) for row in panel.listings[listing].rows]


def test_an_empty_cluster_is_drawn_at_time_0(watched):
    _, after = watched()
    assert "No pod is pending." in render_content(after("0s"), BUILT_IN.meters, BUILT_IN.sections)


def test_a_scheduler_exists_if_it_is_a_profile_or_has_bound_a_pod(watched):
    profiles = {"profiles": [{"schedulerName": "default-scheduler"}, {"schedulerName": "packer"}]}
    cluster, after = watched(
        schedulers=[{"name": "default-scheduler", "config": profiles}],
        timeline=[{"at": "1s", "pause": "scheduler/default-scheduler", "for": "1m"}],
    )
    after("2s")
    cluster.add(pod("packed", scheduler="packer"), pod("first", scheduler="mine"), pod("second", scheduler="mine"))
    assert [row[-1] for row in cells(pending_panel(after("1s")))] == [
        "Waiting for its scheduler, under the fault pause scheduler/default-scheduler.",
        *["The scheduler mine does not exist in this cluster. Known: default-scheduler, packer."] * 2,
    ]
    cluster.bind("first", "node-0")
    assert cells(pending_panel(after("5s")))[-1] == ["default/second", "6 s", "mine", "Waiting for its scheduler."]


def test_a_pod_with_a_missing_node_is_not_buried_under_older_ones(watched):
    cluster, after = watched(schedulers=KUBE)
    cluster.add(*(pod(f"huge-{number}", cpu=99) for number in range(12)))
    cluster.add(pod("picky", spec={"nodeSelector": {"kubernetes.io/hostname": "ghost"}}))
    panel = pending_panel(after("1s"))
    assert [row[1] for row in cells(panel)] == ["12", "1"]
    assert cells(panel, 1)[0][-1].startswith("The node ghost in its nodeSelector does not exist. 0/2 nodes")
    assert [(len(each.rows), each.folded) for each in panel.listings[1:]] == [(10, False), (3, True)]


def test_a_job_wants_as_many_pods_as_it_may_run_at_once(watched):
    cluster, after = watched(schedulers=KUBE)
    cluster.add(job("done"), job("held", suspend=True), job("wide", pod("p", cpu=2), parallelism=9, completions=3))
    assert cells(workloads_panel(after("10s"))) == [
        ["job/held", "0 of 1", "1 not created. It is suspended."],
        ["job/wide", "2 of 3", "1 pending."],
    ]


def test_pods_run_on_behind_a_partition_and_turn_unready_once_kubernetes_notices(watched):
    _, after = watched(
        schedulers=KUBE,
        workloads=[{"name": "web", "as": "Deployment", "tasks": 2, "requests": {"cpu": 2}}],
        timeline=[{"at": "10s", "partition": "node/node-1", "for": "2m"}],
    )
    early, late, healed = after("20s"), after("60s"), after("2m")
    assert [nodes_panel(each).brief for each in (early, late, healed)] == [*["1/2 nodes down"] * 2, "2 nodes up"]
    assert cells(faults_panel(late)) == [["partition node/node-1", "1 min 10 s", "as the timeline says", "timeline.0"]]
    assert running_panel(late).brief == "2 running"
    assert [workloads_panel(each).tone for each in (early, late, healed)] == ["", "warn", ""]


def test_a_repeating_fault_stays_listed_between_its_strikes(watched):
    cluster, after = watched()
    spec = {"kill": "node/node-0", "for": "10s", "every": "1m"}
    cluster.add({"apiVersion": "schedlab/v1", "kind": "Fault", "metadata": {"name": "flap"}, "spec": spec})
    assert cells(faults_panel(after("3500ms")))[0][1:3] == ["3 s", "in 6 s; strikes every 1 min 0 s"]
    assert cells(faults_panel(after("20s"))) == [["kill node/node-0", "-", "strikes every 1 min 0 s", "fault/flap"]]


def test_a_brief_outage_marks_the_row_that_its_node_shares(watched):
    _, after = watched(count=102, timeline=[{"at": "100.1s", "kill": "node/node-7", "for": "100ms"}])
    sections = history_sections(after("200s"), BUILT_IN.meters, BUILT_IN.sections)
    _, red = next(each for each in sections if each.title == "Nodes over time").charts[0]["data"]
    ((row, time),) = [
        (name, x)
        for name, z in zip(red["y"], red["z"], strict=True)
        for x, down in zip(red["x"], z, strict=True)
        if down
    ]
    assert "node-7" in row.split(" to ")
    assert 100 < time <= 102
