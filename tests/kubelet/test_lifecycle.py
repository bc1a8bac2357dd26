import pytest

import emulator
from apiserver.model import requests
from apiserver.model.kinds import NODES, PODS
from apiserver.model.run_errors import RunError
from tests.support.node_pods import condition, container, finished_at, patch, pool, row, state, user


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(nodes=pool())


def test_init_containers_run_in_order_and_sidecars_outlive_the_main_container(cluster):
    init = [container("first"), container("proxy", {"cpu": 1}, restartPolicy="Always"), container("second")]
    does = {"duration.first": 10, "duration.second": 5, "duration": 20, "shutdown.proxy": 3}
    cluster.add(user("a", does=does, initContainers=init))
    cluster.advance("12s")
    assert (cluster.status("a")["phase"], condition(cluster.pod("a"), "Initialized")["status"]) == ("Pending", "False")
    states = [next(iter(state(cluster, "a", name)["state"])) for name in ("first", "proxy", "second", "main")]
    assert states == ["terminated", "running", "running", "waiting"]
    cluster.advance("1m")
    assert (finished_at(cluster), cluster.status("a")["phase"]) == ({"a": 38}, "Succeeded")
    assert row(cluster, "a", "proxy")["usage_usec"] == 28e6


@pytest.mark.parametrize(("policy", "phase", "restarts"), [("Never", "Failed", 0), ("Always", "Pending", 3)])
def test_a_failed_init_container_is_retried_unless_the_policy_is_never(cluster, policy, phase, restarts):
    cluster.add(user("a", initContainers=[container("init", command=["sh", "-c", "exit 3"])], restartPolicy=policy))
    cluster.advance("1m")
    assert (cluster.status("a")["phase"], state(cluster, "a", "init")["restartCount"]) == (phase, restarts)


@pytest.mark.parametrize(
    ("policy", "code", "phase"),
    [
        ("Never", 0, "Succeeded"),
        ("Never", 1, "Failed"),
        ("OnFailure", 0, "Succeeded"),
        ("OnFailure", 1, "Running"),
        ("Always", 0, "Running"),
    ],
)
def test_the_restart_policy_decides_whether_an_exit_ends_the_pod(cluster, policy, code, phase):
    cluster.add(user("a", does={"duration": 1, "exit-code": code}, restartPolicy=policy))
    cluster.advance("1m")
    assert cluster.status("a")["phase"] == phase


def test_the_first_restart_is_at_once_and_the_backoff_doubles_to_five_minutes(cluster):
    cluster.add(user("a", does={"duration": 1, "exit-code": 1}, restartPolicy="Always"))
    cluster.advance("20m")
    waits = [0, 10, 20, 40, 80, 160, 300, 300, 300]
    assert state(cluster, "a")["restartCount"] == row(cluster, "a")["restarts"] == len(waits) - 1
    uid = cluster.pod("a")["metadata"]["uid"]
    message = f"back-off 5m0s restarting failed container=main pod=a_default({uid})"
    assert state(cluster, "a")["state"] == {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
    cluster.advance(sum(waits) + len(waits) - 1200 + 0.5)
    assert "running" in state(cluster, "a")["state"]
    assert "CrashLoopBackOff" in cluster.result().notes[0]


def test_a_container_that_ran_for_over_ten_minutes_restarts_at_once(cluster):
    cluster.add(user("a", does={"duration": 601}, restartPolicy="Always"))
    cluster.advance(601 * 5 + 1)
    assert (state(cluster, "a")["restartCount"], cluster.events("BackOff")) == (5, [])


def test_a_run_that_would_crash_loop_for_ever_stops_and_says_so():
    with pytest.raises(RunError, match="container main of default/a"):
        emulator.run({"nodes": pool(), "manifests": [user("a", does={"duration": 1}, restartPolicy="Always")]})


@pytest.mark.parametrize(
    ("does", "pre_stop", "gone_after"),
    [
        ({}, 0, 0),
        ({"shutdown": 7}, 0, 7),
        ({"shutdown": 99}, 0, 30),
        ({"shutdown": 7}, 5, 12),
        ({"shutdown": 7}, 29, 31),
    ],
)
def test_a_deleted_pod_gets_its_pre_stop_then_sigterm_then_sigkill(cluster, does, pre_stop, gone_after):
    hook = {"lifecycle": {"preStop": {"sleep": {"seconds": pre_stop}}}} if pre_stop else {}
    cluster.add(user("a", does=does, containers=[container(requests={"cpu": 4}, **hook)]))
    cluster.advance("10s")
    cluster.send(requests.delete(PODS, cluster.pod("a")))
    cluster.advance("1s")
    cluster.add(user("next", {"cpu": 1}))
    cluster.advance("1m")
    assert (finished_at(cluster)["a"], cluster.pod("a")) == (10 + gone_after, None)
    assert cluster.status("next").get("reason") == ("OutOfcpu" if gone_after else None)
    assert [event["message"] for event in cluster.events("Killing")] == ["Stopping container main"]


def test_a_second_deletion_shortens_the_grace(cluster):
    cluster.add(user("a", does={"shutdown": 99}))
    for grace in (60, 5):
        cluster.advance("10s")
        cluster.send(requests.delete(PODS, cluster.pod("a"), grace))
    cluster.advance("2m")
    assert finished_at(cluster) == {"a": 25}


def test_a_pod_fails_at_its_deadline_even_one_set_later(cluster):
    cluster.add(user("a", activeDeadlineSeconds=20), user("b"))
    cluster.advance("10s")
    patch(cluster, "b", {"spec": {"activeDeadlineSeconds": 15}})
    cluster.advance("1m")
    assert finished_at(cluster) == {"a": 20, "b": 15}
    assert (cluster.status("a")["phase"], cluster.status("a")["reason"]) == ("Failed", "DeadlineExceeded")


def test_a_new_image_restarts_the_container(cluster):
    cluster.add(user("a", restartPolicy="Always"))
    cluster.advance("10s")
    patch(cluster, "a", {"spec": {"containers": [{**cluster.pod("a")["spec"]["containers"][0], "image": "app:2"}]}})
    cluster.advance("1s")
    assert (state(cluster, "a")["image"], state(cluster, "a")["restartCount"]) == ("app:2", 1)


@pytest.mark.parametrize(("kubelet", "second"), [({}, 30), ({"serializeImagePulls": False}, 10)])
def test_images_are_pulled_once_and_one_at_a_time(make_cluster, kubelet, second):
    cluster = make_cluster(nodes=pool(kubelet={"imagePullRate": "100Mi", **kubelet}))
    for name, image, size in (("a", "big:1", "2000Mi"), ("twin", "big:1", "2000Mi"), ("b", "small:1", "1000Mi")):
        cluster.add(user(name, does={"image-size": size, "duration": 0}, containers=[container(image=image)]))
    cluster.advance("5s")
    assert state(cluster, "a")["state"] == {"waiting": {"reason": "ContainerCreating"}}
    cluster.advance("35s")
    cluster.add(user("later", does={"image-size": "2000Mi", "duration": 0}, containers=[container(image="big:1")]))
    cluster.advance("1s")
    assert finished_at(cluster) == {"a": 20, "twin": 20, "b": second, "later": 40}
    assert cluster.get(NODES, "n-0")["status"]["images"] == [
        {"names": ["big:1"], "sizeBytes": 2000 * 2**20},
        {"names": ["small:1"], "sizeBytes": 1000 * 2**20},
    ]


def test_a_critical_pod_preempts_as_few_guaranteed_pods_as_it_can_and_waits_for_them(cluster):
    cluster.add(
        user("guaranteed", limits={"cpu": 2, "memory": "1Gi"}),
        user("large", {"cpu": "1500m"}, does={"shutdown": 5}),
        user("small", {"cpu": "500m"}),
        user("best-effort"),
    )
    cluster.advance("10s")
    cluster.add(user("critical", {"cpu": 1}, does={"duration": 1}, priorityClassName="system-node-critical"))
    cluster.advance("10s")
    assert finished_at(cluster) == {"large": 15, "critical": 16}
    assert cluster.status("large")["reason"] == "Preempting"
    result = cluster.result()
    assert (result.pods["preempted"], result.invariants["violations"]) == (1, [])


def test_a_critical_pod_that_could_never_fit_kills_nobody(cluster):
    cluster.add(user("a", {"cpu": 1}), user("critical", {"cpu": 5}, priorityClassName="system-node-critical"))
    cluster.advance("1s")
    assert (cluster.status("critical")["reason"], cluster.status("a")["phase"]) == (
        "UnexpectedAdmissionError",
        "Running",
    )
