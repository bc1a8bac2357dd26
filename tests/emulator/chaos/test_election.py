"""Leases last 15 s and are renewed every 2 s, as upstream's are."""

import pytest
from pytest import approx

import emulator
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import LEASES
from emulator.runtime.loading import load_scenario
from tests.support.builders import pod

NODES = [{"name": "n", "count": 2, "capacity": {"cpu": 8, "memory": "8Gi"}}]
LATE_POD = [{"name": "w", "as": "Pod", "start": "12s", "duration": "1s"}]


def holder(cluster, lease):
    return cluster.get(LEASES, lease, "kube-system")["spec"]["holderIdentity"].rpartition("_")[0]


@pytest.mark.parametrize("model", ["monolithic", "partitioned", "shared-state", "unchecked-binding"])
@pytest.mark.parametrize("verb", ["kill", "pause", "partition"])
def test_a_standby_steps_in_when_the_lease_runs_out(model, verb):
    scenario = {"nodes": NODES, "workloads": LATE_POD, "concurrency": {"model": model}}
    timeline = [{"at": "11s", verb: "scheduler/s", "for": "1m"}]
    result = emulator.run({**scenario, "schedulers": [{"name": "s", "standbys": 2}], "timeline": timeline})
    assert float(next(result.table("pods"))["started"]) == approx(10 + 15, abs=0.1)
    assert result.faults[0]["timeToRecover"] == approx(14, abs=0.1)


def test_a_standby_does_nothing_while_the_leader_lives():
    result = emulator.run({"nodes": NODES, "workloads": LATE_POD, "schedulers": [{"name": "s", "standbys": 2}]})
    assert (result.conflicts.attempts, result.endedBy) == (1, "idle")


def test_a_restarted_leader_waits_out_its_own_lease():
    schedulers = [{"name": "s", "leaderElection": {"resourceName": "s"}}]
    timeline = [{"at": "11s", "kill": "scheduler/s"}]
    result = emulator.run({"nodes": NODES, "workloads": LATE_POD, "schedulers": schedulers, "timeline": timeline})
    assert float(next(result.table("pods"))["started"]) == approx(12 + 15, abs=0.1)


def test_a_deposed_leader_stands_by_and_a_fault_follows_the_lease(make_cluster):
    timeline = [{"at": "1s", "pause": "scheduler/s", "for": "30s"}, {"at": "60s", "kill": "scheduler/s", "for": "1h"}]
    cluster = make_cluster(nodes=NODES, schedulers=[{"name": "s", "standbys": 1}], timeline=timeline)
    cluster.advance("50s")
    cluster.add(pod("p", scheduler="s"))
    cluster.advance("1s")
    assert (holder(cluster, "s"), cluster.result().conflicts.attempts) == ("scheduler/s/standby-0", 1)
    cluster.advance("30s")
    assert holder(cluster, "s") == "scheduler/s"


def test_each_replica_has_a_lease_of_its_own(make_cluster):
    timeline = [{"at": "1s", "kill": "scheduler/s/1", "for": "1h"}]
    cluster = make_cluster(schedulers=[{"name": "s", "replicas": 2, "standbys": 1}], timeline=timeline)
    cluster.advance("20s")
    assert [holder(cluster, name) for name in ("s", "s.1")] == ["scheduler/s/0", "scheduler/s/1/standby-0"]


@pytest.mark.filterwarnings("ignore:.*waits for the Lease")
def test_the_default_lease_name_is_warned_of_and_a_name_of_its_own_cures_it():
    (warning,) = load_scenario("lease-trap").warnings
    assert "my-scheduler waits for the Lease kube-system/kube-scheduler, which default-scheduler holds" in warning
    assert emulator.run("lease-trap").pods.pending == 2
    cure = ["schedulers.my-scheduler.config.leaderElection.resourceName=my-scheduler"]
    assert load_scenario("lease-trap", cure).warnings == []
    assert emulator.run("lease-trap", overrides=cure).pods.pending == 0


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"standbys": 1, "leaderElection": {"leaderElect": False}}, "need an election"),
        ({"leaderElection": {"leaseDuration": "5s"}}, "must be greater than renewDeadline"),
        ({"leaderElection": {"resourcename": "x"}}, "Did you mean resourceName"),
    ],
)
def test_a_bad_election_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        load_scenario({"schedulers": [{"name": "s", **entry}]})
