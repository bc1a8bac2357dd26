import pytest

from apiserver.model.kinds import DEPLOYMENTS, PODS, REPLICA_SETS
from apiserver.model.objects import condition_of
from tests.support.apps import SCHEDULER, deployment, living, patch, pool, ready, set_version, versions
from tests.support.builders import pod

REVISION = "deployment.kubernetes.io/revision"
TOO_BIG = {"template": {"spec": {"nodeSelector": {"no": "such"}}}}


@pytest.fixture
def running(make_cluster):
    def start(*manifests):
        cluster = make_cluster(
            nodes=[pool(4)], schedulers=SCHEDULER, latency={"start": "2s"}, manifests=list(manifests)
        )
        cluster.advance("10s")
        return cluster

    return start


def sizes(cluster):
    """Return the ReplicaSets' sizes, by revision."""
    return {
        int(each["metadata"]["annotations"][REVISION]): each["spec"]["replicas"] for each in cluster.list(REPLICA_SETS)
    }


def progress(cluster):
    condition = condition_of(cluster.get(DEPLOYMENTS, "web"), "Progressing")
    return condition["status"], condition["reason"]


@pytest.mark.parametrize(
    ("surge", "unavailable", "most", "fewest"),
    [("25%", "25%", 13, 8), (1, 0, 11, 10), (0, 2, 10, 8), ("100%", 0, 20, 10)],
)
def test_a_rolling_update_uses_its_bounds_and_keeps_within_them(running, surge, unavailable, most, fewest):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    cluster = running(deployment("web", 10, strategy=strategy))
    set_version(cluster, DEPLOYMENTS, "web", "2")
    seen = []
    for _ in range(600):
        cluster.advance("50ms")
        seen.append((len(living(cluster)), len(ready(cluster))))
    assert max(pods for pods, _ in seen) == most
    assert min(available for _, available in seen) == fewest
    assert versions(ready(cluster)) == ["2"] * 10
    assert sizes(cluster) == {1: 0, 2: 10}
    assert progress(cluster) == ("True", "NewReplicaSetAvailable")


def test_recreate_never_runs_two_versions_at_once(running):
    cluster = running(deployment("web", 3, strategy={"type": "Recreate"}))
    set_version(cluster, DEPLOYMENTS, "web", "2")
    for _ in range(500):
        cluster.advance("1ms")
        assert len(set(versions(cluster.list(PODS)))) <= 1
    cluster.advance("1m")
    assert versions(ready(cluster)) == ["2"] * 3


def test_a_stuck_rollout_keeps_old_pods_scales_in_proportion_and_times_out(running):
    """The figures are those of the example of proportional scaling in Kubernetes' manual."""
    strategy = {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 2}}
    cluster = running(deployment("web", 10, pod("web", cpu="100m"), strategy=strategy))
    patch(cluster, DEPLOYMENTS, "web", spec=TOO_BIG)
    cluster.advance("10s")
    assert sizes(cluster) == {1: 8, 2: 5}
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": 15})
    cluster.advance("590s")
    assert sizes(cluster) == {1: 11, 2: 7}
    assert progress(cluster) == ("True", "ReplicaSetUpdated")
    cluster.advance("20s")
    assert progress(cluster) == ("False", "ProgressDeadlineExceeded")


def test_going_back_to_an_old_template_reuses_its_replica_set_under_a_new_revision(running):
    cluster = running(deployment("web", 2))
    for version in ("2", None):
        set_version(cluster, DEPLOYMENTS, "web", version)
        cluster.advance("20s")
    assert sizes(cluster) == {2: 0, 3: 2}
    assert cluster.get(DEPLOYMENTS, "web")["metadata"]["annotations"][REVISION] == "3"


def test_history_is_trimmed_to_its_limit(running):
    cluster = running(deployment("web", 1, revisionHistoryLimit=1))
    for version in "234":
        set_version(cluster, DEPLOYMENTS, "web", version)
        cluster.advance("10s")
    assert sizes(cluster) == {3: 0, 4: 1}


def test_a_paused_deployment_scales_but_does_not_roll(running):
    cluster = running(deployment("web", 2))
    patch(cluster, DEPLOYMENTS, "web", spec={"paused": True, "replicas": 3})
    set_version(cluster, DEPLOYMENTS, "web", "2")
    cluster.advance("20s")
    assert (sizes(cluster), progress(cluster)) == ({1: 3}, ("Unknown", "DeploymentPaused"))
    patch(cluster, DEPLOYMENTS, "web", spec={"paused": False})
    cluster.advance("20s")
    assert sizes(cluster) == {1: 0, 2: 3}


def test_scaling_to_zero_and_back_is_no_rollout(running):
    cluster = running(deployment("web", 2))
    for replicas in (0, 4):
        patch(cluster, DEPLOYMENTS, "web", spec={"replicas": replicas})
        cluster.advance("10s")
        assert sizes(cluster) == {1: replicas}
        assert len(ready(cluster)) == replicas


def test_a_new_template_clears_the_last_rollouts_time_out_as_soon_as_it_is_observed(running):
    cluster = running(deployment("web", 1, progressDeadlineSeconds=5))
    patch(cluster, DEPLOYMENTS, "web", spec=TOO_BIG)
    cluster.advance("10s")
    assert progress(cluster) == ("False", "ProgressDeadlineExceeded")
    set_version(cluster, DEPLOYMENTS, "web", "2")
    generation = cluster.get(DEPLOYMENTS, "web")["metadata"]["generation"]
    while cluster.get(DEPLOYMENTS, "web")["status"]["observedGeneration"] < generation:
        cluster.advance("1ms")
    assert progress(cluster)[0] == "True"
