"""What the upstream backend says before it starts anything."""

import pytest

import emulator

BASE = {"duration": "5s", "nodes": [{"name": "n", "count": 2, "capacity": {"cpu": 2}}]}
POD = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "main", "image": "none"}]}}
GROUP = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup", "metadata": {"name": "g"}, "spec": {}}
COSCHEDULING = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Coscheduling"}]}}}]}


@pytest.fixture(autouse=True)
def no_programs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.filterwarnings("ignore::emulator.api.InputWarning")
@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"concurrency": {"model": "shared-state"}}, "concurrency.model: the upstream backend cannot run shared-state"),
        ({"concurrency": {"bestOf": 3}}, "bestOf"),
        ({"schedulers": [{"name": "a", "engine": "slurm"}]}, "schedulers.a.engine: .* the slurm engine"),
        ({"schedulers": [{"name": "a", "engine": "external"}]}, "external scheduler"),
        ({"schedulers": [{"name": "a", "replicas": 2, "sharding": "none"}]}, "sharding: none"),
        ({"schedulers": [{"name": "a", "standbys": 1}]}, "standbys"),
        ({"schedulers": [{"name": "a", "config": COSCHEDULING}]}, "the plugin Coscheduling"),
        ({"nodes": [{"name": "n", "capacity": {"cpu": 2}, "autoscale": {"max": 3}}]}, "Cluster Autoscaler"),
        ({"manifests": [GROUP]}, "a PodGroup of scheduling.x-k8s.io"),
        ({"manifests": [POD | {"metadata": {"name": "p", "uid": "u"}}]}, "a Pod from a dump"),
        ({"timeline": [{"at": "1s", "partition": "controllers"}]}, "timeline.0: .* partition controllers"),
        ({"timeline": [{"at": "1s", "dropWatches": "apiserver"}]}, "dropWatches apiserver"),
    ],
)
def test_what_the_real_programs_cannot_do_is_refused_by_name(more, named):
    with pytest.raises(emulator.InputError, match=named):
        emulator.run(BASE | more, backend="upstream")


def test_an_option_of_the_live_emulator_is_refused():
    with pytest.raises(emulator.InputError, match="--speed: does not go with the upstream backend"):
        emulator.run(BASE, backend="upstream", live=emulator.LiveOptions(speed=2))


def test_a_misspelt_backend_is_refused():
    with pytest.raises(emulator.InputError, match="Did you mean upstream"):
        emulator.run(BASE, backend="upsteam")


def test_a_missing_program_gives_the_command_that_installs_it():
    faults = [{"at": "1s", "kill": "scheduler/default-scheduler"}, {"at": "1s", "partition": "node/n-0"}]
    with pytest.raises(emulator.RunError, match=r"needs etcd, kube-apiserver.* micromamba create .*kubernetes-server"):
        emulator.run(BASE | {"timeline": faults}, backend="upstream")
