"""A scenario's player is stopped, and another goes on from the checkpoints. The cluster stays, as with --server."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from apiserver.client.context import Context
from apiserver.client.transports.in_process import InProcessClient
from apiserver.model.emulation.node_fault import FAULT
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.kinds import CHECKPOINTS, CLUSTER_SETTINGS, DEPLOYMENTS, JOBS
from emulator.chaos.start import start_chaos
from emulator.checkpoints import Checkpoints
from emulator.runtime.loading import load_scenario
from emulator.scenario.play.player import Player
from emulator.scenario.resume.opening import open_checkpoints
from tests.support.builders import job, node, pod

GANGS = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Coscheduling"}]}}}]}
SCHEDULERS = [{"name": "default-scheduler", "config": GANGS}]
NODES = [{"name": "n", "count": 3, "capacity": {"cpu": 64, "memory": "64Gi"}}]


class ClockFromZero:
    """A restarted process's clock begins at 0, while the cluster's virtual time goes on."""

    def __init__(self, clock):
        self._clock, self._start = clock, clock.now()

    def now(self):
        return self._clock.now() - self._start

    def call_at(self, when, *rest, **options):
        return self._clock.call_at(when + self._start, *rest, **options)

    def __getattr__(self, name):
        return getattr(self._clock, name)


class Restartable:
    def __init__(self, cluster):
        self.cluster, self._clock, self.created, self.deleted = cluster, None, {}, {}
        cluster.registry.observers.append(self)

    def observe(self, commits, changes):
        for change in changes:
            if (times := {"ADDED": self.created, "DELETED": self.deleted}.get(change.type)) is not None:
                times.setdefault(f"{change.resource.partition('.')[0]}/{change.object['metadata']['name']}", []).append(
                    change.time
                )

    def record(self, sample):
        pass

    def start(self, recorded=True, **sections):
        """Kills the player that runs, if there is one."""
        virtual, scenario = self.cluster.virtual, load_scenario({"nodes": NODES, "schedulers": SCHEDULERS, **sections})
        if self._clock:
            with virtual.loop.running():
                self._clock.close()
        self._clock = clock = virtual.loop.clock()
        context = Context(InProcessClient(virtual.registry, clock, NO_LATENCY), ClockFromZero(clock), 1)

        async def start():
            rest, position, self.note = (
                await open_checkpoints(context.client, scenario) if recorded else (scenario, None, "")
            )
            for request in rest.setup:
                assert (await context.client.send(request)).code in (200, 201, 409)
            await Player(context, rest, position=position).start()
            self.director = await start_chaos(context, virtual.stage, replace(rest, schedulers=[]), [], position)
            if recorded:
                clock.spawn(Checkpoints(context, position).keep_time(1.0))

        virtual.finish(start())

    def names(self, resource):
        return {obj["metadata"]["name"] for obj in self.cluster.list(resource)}


@pytest.fixture
def player(make_cluster):
    cluster = make_cluster(schedulers=SCHEDULERS)
    cluster.call("delete", CLUSTER_SETTINGS, "", "cluster")
    return Restartable(cluster)


def config_map(**metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def short(name, **more):
    return {"name": name, "jobs": 6, "arrivals": "5s", "duration": "2s", "requests": {"cpu": 1}, **more}


MIXED = {
    "manifests": [config_map(name="doomed"), config_map(generateName="first-")],
    "workloads": [
        short("batch"),
        short("gang", tasks=3, gang=True),
        short("bare", tasks=3, gang=True, **{"as": "Pod"}),
        short("web", duration="7s", **{"as": "Deployment"}),
        {"name": "old", "prefill": True, "jobs": 2, "duration": "3s", "requests": {"cpu": 1}},
    ],
    "timeline": [
        {"at": "4s", "delete": "configmap/doomed"},
        {"at": "9s", "apply": [config_map(generateName="later-"), job("once", pod("task"))]},
        {"at": "14s", "delete": "job/once"},
    ],
}


@pytest.mark.parametrize("seed", range(2))
def test_however_often_the_player_is_killed_each_object_is_created_once(player, seed):
    random = Random(seed)
    while player.cluster.now < 45:
        player.start(**MIXED)
        player.cluster.advance(f"{random.choice([0, 1, 1000, 2500, random.randrange(5000)])}ms")
    player.cluster.advance("1m")
    assert {name: len(times) for name, times in player.created.items() if len(times) > 1} == {}
    stems = Counter(name.rpartition("-")[0] or name for name in player.created)
    expected = {"jobs/batch": 6, "jobs/gang": 6, "pods/bare-5": 3, "deployments/web": 6, "pods/old": 2}
    assert {stem: stems[stem] for stem in expected} == expected
    assert sorted(name.partition("-")[0] for name in player.names("configmaps")) == ["first", "later"]
    assert "jobs/once" in player.deleted
    for resource in (JOBS, DEPLOYMENTS, "pods", "podgroups.scheduling.x-k8s.io"):
        assert player.names(resource) == set()
    assert not [name for name in player.names(CHECKPOINTS) if name.startswith("lifetime")]


def test_arrivals_and_lifetimes_keep_their_times(player):
    workloads = [short("batch", arrivals="20s"), short("web", jobs=1, duration="50s", **{"as": "Deployment"})]
    for seconds in ("30s", "15s", "1m"):
        player.start(workloads=workloads)
        player.cluster.advance(seconds)
    assert [player.created[f"jobs/batch-{n}"][0] for n in range(6)] == pytest.approx(range(0, 101, 20), abs=2.1)
    assert player.deleted["deployments/web-0"] == pytest.approx([50], abs=2.1)


def test_a_job_that_was_stored_without_its_checkpoint_is_not_refused(player):
    workloads = [short("batch", duration="1m", jobs=2)]
    player.start(workloads=workloads)
    player.cluster.advance("1s")
    (name,) = (name for name in player.names(CHECKPOINTS) if name.startswith("workload"))
    player.cluster.call("patch", CHECKPOINTS, "", name, {"spec": {"jobs": 0, "lastDue": None}})
    player.start(workloads=workloads)
    player.cluster.advance("10s")
    assert (player.names(JOBS), player.cluster.events("FailedCreate")) == ({"batch-0", "batch-1"}, [])


def test_a_fault_keeps_its_target_and_the_rest_of_its_length_and_of_its_strikes(player):
    timeline = [{"at": "10s", "kill": "node/random", "for": "30s", "every": "1m", "times": 2}]

    def down():
        nodes = player.cluster.list("nodes")
        return [each["metadata"]["name"] for each in nodes if FAULT in each["metadata"].get("annotations", {})]

    player.start(timeline=timeline)
    player.cluster.advance("25s")
    (victim,) = down()
    player.start(timeline=timeline)
    assert down() == [victim]
    player.cluster.advance("14s")
    assert down() == [victim]
    player.cluster.advance("3s")
    assert down() == []
    player.start(timeline=timeline)
    player.cluster.advance("5m")
    assert [each.start for each in player.director.strikes] == pytest.approx([70 - 42], abs=2.1)


def test_what_an_edit_adds_is_played_and_the_rest_is_not_played_again(player):
    before = {"manifests": [config_map(name="a")], "workloads": [short("batch", jobs=2)]}
    player.start(**before)
    player.cluster.advance("100s")
    player.cluster.call("delete", "configmaps", "default", "a")
    player.start(
        manifests=[config_map(name="a"), config_map(name="b")],
        workloads=[short("new", jobs=2, start="10s"), short("batch", jobs=4)],
    )
    player.cluster.advance("1m")
    assert player.names("configmaps") == {"b"}
    jobs = {name: [round(time) for time in times] for name, times in player.created.items() if name.startswith("jobs")}
    times = {"batch-0": 0, "batch-1": 5, "batch-2": 100, "batch-3": 105, "new-0": 110, "new-1": 115}
    assert jobs == {f"jobs/{name}": [time] for name, time in times.items()}
    assert "New to it: 1 of the objects, and 1 of the workloads and steps" in player.note


def test_a_step_that_is_moved_before_it_was_played_keeps_the_scenarios_time(player):
    for at, seconds in (("50s", "30s"), ("80s", "1m")):
        player.start(workloads=[short("batch")], timeline=[{"at": at, "apply": config_map(name="a")}])
        player.cluster.advance(seconds)
    assert player.created["configmaps/a"] == pytest.approx([80], abs=1.1)


@pytest.mark.parametrize("stopped_at", ["16s", "19s", "2m"])
def test_a_cluster_without_checkpoints_goes_on_from_what_its_objects_and_events_show(player, stopped_at):
    player.start(recorded=False, **MIXED)
    player.cluster.advance(stopped_at)
    player.start(**MIXED)
    player.cluster.advance("1m")
    assert {name: len(times) for name, times in player.created.items() if len(times) > 1} == {}
    assert {"jobs/batch-5", "pods/bare-5-2", "deployments/web-5"} <= player.deleted.keys()
    assert (player.names(DEPLOYMENTS), len(player.names("configmaps"))) == (set(), 2)
    assert "These count as deleted: configmaps/doomed" in player.note


def test_another_scenario_on_a_cluster_without_checkpoints_is_played_from_its_start(player):
    player.start(recorded=False, **MIXED)
    player.cluster.advance("1m")
    player.start(nodes=[], manifests=[node("other")], workloads=[short("new", jobs=1)])
    player.cluster.advance("1s")
    assert {"nodes/other", "jobs/new-0"} <= player.created.keys()


def test_without_checkpoints_the_jobs_of_an_engine_that_leaves_no_events_count_by_their_time(make_cluster):
    schedulers = [*SCHEDULERS, {"name": "slurm", "engine": "slurm"}]
    cluster = make_cluster(schedulers=schedulers)
    player, workloads = Restartable(cluster), [short("batch"), short("hpc", scheduler="slurm", jobs=2)]
    for recorded in (False, True):
        player.start(recorded, schedulers=schedulers, workloads=workloads)
        cluster.advance("5m")
    assert len(player.created["jobs/hpc-1"]) == len(player.deleted["jobs/hpc-1"]) == 1


@pytest.mark.parametrize("counts", [{"surge": 1}, {"surge": 0, "unavailable": 1}, {"unavailable": 1}], ids=str)
@pytest.mark.parametrize("stop", ["3s", "12s", "25s"])
def test_a_replacement_goes_on_and_replaces_each_node_once(player, counts, stop):
    timeline = [{"at": "1s", "replace": {"pool": "n", "provisionTime": "10s", **counts}}]
    for seconds in (stop, "1m", "1m"):
        player.start(timeline=timeline)
        player.cluster.advance(seconds)
    assert player.names("nodes") == {"n-r1-0", "n-r1-1", "n-r1-2"}
    assert [len(times) for name, times in player.created.items() if name.startswith("nodes/")] == [1] * 6


def test_a_drain_goes_on_with_the_nodes_that_it_had_left(player):
    slow = {"annotations": {"schedlab/shutdown": "10s"}}
    manifests = [pod(f"p{index}", on=f"n-{index}", metadata=slow) for index in range(3)]
    sections = {"manifests": manifests, "timeline": [{"at": "1s", "drain": "n-*"}]}
    player.start(**sections)
    player.cluster.advance("15s")
    player.cluster.add(pod("late", on="n-0"), node("n-3"))
    player.start(**sections)
    player.cluster.advance("1m")
    assert player.names("pods") == {"late"}
    assert not player.cluster.get("nodes", "n-3").get("spec", {}).get("unschedulable")


def test_a_lost_zone_stays_listed_until_its_fault_ends(player):
    sections = {"nodes": [NODES[0] | {"zones": ["a"]}], "timeline": [{"at": "1s", "kill": "zone/a", "for": "20s"}]}
    listed = []
    for seconds in ("10s", "5s", "10s"):
        player.start(**sections)
        player.cluster.advance(seconds)
        listed.append("schedlab-lost-zones" in player.names("configmaps"))
    assert listed == [True, True, False]
