"""The figures of `availability`."""

import pytest

import emulator
from apiserver.model.input.fields import InputError
from apiserver.model.objects import merge_patch
from emulator.measure.meters.availability.tables import MOST_WORKLOADS, TABLES
from emulator.runtime.loading import load_scenario
from tests.support.apps import app, deployment, pool, replica_set
from tests.support.builders import pod
from tests.support.what_if import cloud_node, service, three_zones


def workloads(**scenario):
    return emulator.run(scenario)["availability"]["workloads"]


def scale(at, replicas):
    return {"at": at, "patch": {"target": "deployment/web", "with": {"spec": {"replicas": replicas}}}}


@pytest.mark.parametrize("at", ["0s", "1m"])
def test_each_workload_goes_by_its_name_and_a_first_start_is_no_outage(at):
    elsewhere = merge_patch(app("StatefulSet", "db", replicas=2), {"metadata": {"namespace": "shop"}})
    apps = [deployment("web", 3), replica_set("bare", 1), app("DaemonSet", "agent"), elsewhere]
    found = workloads(nodes=[pool(4)], timeline=[{"at": at, "apply": apps}])
    fewest = {name: each["fewestReady"] for name, each in found.items()}
    assert fewest == {"daemonset/agent": 4, "deployment/web": 3, "replicaset/bare": 1, "statefulset/shop/db": 2}
    assert {(each["secondsBelowWanted"], each["outages"], each["neverComplete"]) for each in found.values()} == {
        (0, 0, False)
    }


def test_a_workload_that_never_fits_is_marked():
    result = emulator.run({"nodes": [pool(1, cpu=2)], "manifests": [deployment("web", 3)]})
    web = result["availability"]["workloads"]["deployment/web"]
    assert (web["neverComplete"], web["ready"], web["wanted"], result.availability.neverComplete) == (True, 2, 3, 1)


def test_the_pods_of_a_lost_zone_are_not_ready_from_the_moment_of_the_fault():
    """Their status says Ready for another 50 s."""
    manifests, timeline = [*three_zones(), *service("solo", "a")], [{"at": "1m", "kill": "zone/a"}]
    result = emulator.run({"manifests": manifests, "timeline": timeline, "duration": "90s"})
    web, solo = (result["availability"]["workloads"][f"deployment/{name}"] for name in ("web", "solo"))
    assert (web["fewestReady"], web["mostMissing"], web["secondsBelowWanted"], web["secondsDown"]) == (4, 2, 30, 0)
    assert (solo["secondsDown"], solo["lowerBounds"]) == (30, ["secondsBelowWanted", "secondsDown"])
    assert (result.availability.withOutage, result.availability.down) == (3, 1)


def test_a_zone_is_also_known_by_its_older_label():
    old = cloud_node("a", None, {"failure-domain.beta.kubernetes.io/zone": "a"})
    old["metadata"]["labels"] = {key: value for key, value in old["metadata"]["labels"].items() if value}
    found = workloads(manifests=[old, *service("web", "a")], timeline=[{"at": "1s", "kill": "zone/a"}], duration="5s")
    assert found["deployment/web"]["secondsDown"] == 4


def test_only_the_measured_time_counts():
    timeline = [{"at": "1m", "kill": "zone/a"}]
    found = workloads(manifests=three_zones(), timeline=timeline, warmup="80s", duration="90s")
    assert found["deployment/web"]["secondsBelowWanted"] == 10


def test_scaling_is_time_below_the_wanted_count_and_no_outage():
    web = workloads(manifests=three_zones(ready_after=20), timeline=[scale("1m", 8), scale("2m", 2)])["deployment/web"]
    assert (web["secondsBelowWanted"], web["outages"], web["fewestReady"]) == (pytest.approx(20, abs=0.5), 0, 2)


def test_a_deleted_workload_has_no_outage():
    web = workloads(manifests=three_zones(), timeline=[{"at": "1m", "delete": "deployment/web"}])["deployment/web"]
    assert (web["fewestReady"], web["secondsBelowWanted"], web["neverComplete"]) == (6, 0, False)


def test_a_replica_set_whose_deployment_the_dump_lacks_is_a_workload():
    found = workloads(manifests=[cloud_node("a", "a"), *service("web", "aa")[:-1]], duration="1s")
    assert {name: each["ready"] for name, each in found.items()} == {"replicaset/web-7c79c4bf97": 2}


def test_generated_workloads_that_have_come_and_gone_are_forgotten():
    services = {"name": "s", "as": "Deployment", "jobs": 20, "arrivals": "1s", "duration": "5s", "requests": {"cpu": 1}}
    assert workloads(nodes=[pool()], workloads=[services]) == {}


def test_the_table_lists_the_worst_workloads_first_and_counts_the_rest():
    small = [deployment(f"w{index}", 2, pod("w", cpu="10m")) for index in range(MOST_WORKLOADS + 4)]
    manifests = [cloud_node("a", "a"), cloud_node("b", "b"), *small, *service("zz", "a")]
    result = emulator.run({"manifests": manifests, "timeline": [{"at": "30s", "kill": "zone/a"}], "duration": "40s"})
    rows = list(TABLES[1].rows(result))
    assert (rows[0][:3], len(rows), rows[-1][0]) == (["deployment/zz", "1", "0"], MOST_WORKLOADS + 1, "and 5 more")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("availability.workloads.deployment/wbe.fewestReady > 0", "Did you mean web"),
        ("availability.workloads.deployment/web.fewestready > 0", "Did you mean fewestReady"),
        ("availability.workloads.web.fewestReady > 0", "is not KIND/NAME"),
        ("drains.0.outcome == finnished", "Did you mean finished"),
        ("drains.0.second < 5m", "Did you mean seconds"),
    ],
)
def test_a_misspelt_line_is_refused_before_the_run(line, complaint):
    with pytest.raises(InputError, match=complaint):
        load_scenario({"manifests": three_zones(), "expect": [line]})
