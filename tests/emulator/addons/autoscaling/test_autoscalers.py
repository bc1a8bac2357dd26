import pytest

import emulator
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import HPAS
from apiserver.model.objects import condition_of
from emulator.addons.autoscaling.api.kinds import VPAS
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.explain.node import explain_node
from emulator.report.runs import sections_of
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from tests.support.apps import SCHEDULER, living, pool
from tests.support.emulator.autoscalers import TARGET, hpa, named, replicas, thing, web


def vpa(mode):
    return thing("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", targetRef=TARGET, updatePolicy={"updateMode": mode})


@pytest.fixture
def running(make_cluster):
    def start(*manifests, until, **scenario):
        cluster = make_cluster(
            **{"nodes": [pool(cpu=32)], "schedulers": SCHEDULER, "manifests": list(manifests)} | scenario
        )
        cluster.advance(until)
        return cluster

    return start


@pytest.mark.parametrize(("load", "expected"), [("2.16", 4), ("2.24", 5)])
def test_a_ratio_within_a_tenth_changes_nothing(running, load, expected):
    assert replicas(running(web(4, shared_cpu=load), hpa(), until="2m")) == expected


def test_a_policy_limits_the_rate(running):
    behavior = {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}}
    assert replicas(running(web(shared_cpu="10"), hpa(behavior=behavior), until="155s")) == 5


@pytest.mark.parametrize("type_", ["External", "Pods"])
def test_a_users_csv_drives_an_hpa(running, tmp_path, type_):
    (tmp_path / "load.csv").write_text("time;rps\n2024-05-01T10:00:00Z;100\n2024-05-01T10:05:00Z;600\n")
    metrics = [{"name": "rps", "trace": str(tmp_path / "load.csv"), "column": "rps"}]
    assert replicas(running(web(1), hpa(named(type_, "rps", "100")), metrics=metrics, until="6m")) == 6


@pytest.mark.parametrize(
    ("objects", "condition", "reason"),
    [
        ([hpa()], "AbleToScale", "FailedGetScale"),
        ([web(cpu=None), hpa()], "ScalingActive", "FailedGetResourceMetric"),
        ([web(), hpa(named("External", "absent", "1"))], "ScalingActive", "FailedGetExternalMetric"),
        ([web(0), hpa()], "ScalingActive", "ScalingDisabled"),
    ],
)
def test_what_is_missing_gives_upstreams_condition(running, objects, condition, reason):
    found = condition_of(running(*objects, until="1m").get(HPAS, "web"), condition)
    assert (found["status"], found["reason"]) == ("False", reason)


@pytest.mark.parametrize(
    ("mode", "cpu", "event"),
    [
        ("Off", "100m", None),
        ("Initial", "100m", None),
        ("Recreate", "587m", "EvictedByVPA"),
        ("InPlaceOrRecreate", "587m", "InPlaceResizedByVPA"),
    ],
)
def test_a_vpa_acts_as_its_mode_says(running, mode, cpu, event):
    cluster = running(web(cpu="100m", shared_cpu="1"), vpa(mode), until="20m")
    assert (
        cluster.get(VPAS, "web")["status"]["recommendation"]["containerRecommendations"][0]["target"]["cpu"] == "587m"
    )
    assert [each["spec"]["containers"][0]["resources"]["requests"]["cpu"] for each in living(cluster)] == [cpu] * 2
    assert [each for each in ("EvictedByVPA", "InPlaceResizedByVPA") if cluster.events(each)] == [event] * bool(event)


@pytest.mark.parametrize(
    ("change", "recommender", "evicts"),
    [("Higher", "default", True), ("Lower", "default", False), ("Higher", "other", False)],
)
def test_a_vpa_heeds_its_eviction_requirements_and_recommenders(running, change, recommender, evicts):
    app, scaler = web(cpu="100m", shared_cpu="1"), vpa("Recreate")
    app["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"] = "100Mi"
    requirement = {"resources": ["cpu"], "changeRequirement": f"Target{change}ThanRequests"}
    scaler["spec"]["updatePolicy"]["evictionRequirements"] = [requirement]
    scaler["spec"]["recommenders"] = [{"name": recommender}]
    assert bool(running(app, scaler, until="20m").events("EvictedByVPA")) == evicts


def test_an_oom_raises_the_recommendation_until_the_pods_fit(running):
    app = web(memory="0s=100Mi,30s=700Mi")
    app["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1", "memory": "400Mi"}}
    cluster = running(app, vpa("Recreate"), until="30m")
    assert [each["status"]["containerStatuses"][0]["restartCount"] for each in living(cluster)] == [0, 0]


@pytest.mark.parametrize(
    ("expander", "chosen"), [("least-waste", "small"), ("most-pods", "large"), ("priority", "odd")]
)
def test_the_expander_picks_the_group(running, expander, chosen):
    sizes = (("small", 2, 1, 0), ("large", 16, 1, 0), ("odd", 3.5, 1, 5))
    pools = [pool(0, cpu, name, autoscale={"max": most, "priority": rank}) for name, cpu, most, rank in sizes]
    cluster = running(web(4), nodes=pools, clusterAutoscaler={"expander": expander}, until="15s")
    assert all(chosen in event["message"] for event in cluster.events("TriggeredScaleUp")[:2] or [{"message": ""}])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("engine", ["kube", "omega"])
def test_nodes_come_and_go_under_every_model(model, engine):
    scenario = {
        "concurrency": {"model": model},
        "schedulers": [{"name": "s", "engine": engine, "replicas": 2}],
        "nodes": [pool(0, 4, autoscale={"max": 10, "provisionTime": "30s", "price": 2})],
        "workloads": [{"name": "w", "tasks": 6, "duration": "5m", "requests": {"cpu": 2}}],
    }
    result = emulator.run(scenario)
    assert (result.pods.succeeded, result.autoscaling.pools.n.peak, result.autoscaling.pools.n.nodes) == (6, 3, 0)
    assert result.cost == pytest.approx(2 * result.nodeHours, abs=1e-4)
    assert 30 < result.unservedSeconds < 60


def test_events_explain_and_the_report_tell_why_nodes_stay(tmp_path):
    result = emulator.run("stuck-nodes")
    result.save(tmp_path)
    told = {e["involvedObject"]["name"]: e["message"] for e in result.events() if e["reason"] == "ScaleDownBlocked"}
    for index, reason in enumerate(
        ("NotEnoughPdb", "LocalStorageRequested", "UnmovableKubeSystemPod", "NotReplicated")
    ):
        assert reason in told[f"node-{index}"]
        explained = explain_node(f"node-{index}", [tmp_path / "objects.json"], None, print)
        assert [each["reason"] for each in explained["blockers"]] == [reason]
    assert next(
        each for each in sections_of({"run": result}, BUILT_IN.meters, BUILT_IN.sections) if each.title == "Autoscaling"
    ).charts


@pytest.mark.parametrize(
    ("scenario", "complaint"),
    [
        ({"nodes": [pool(autoscale={"min": 3, "max": 2})]}, "autoscale.max: must be at least 3"),
        ({"metrics": [{"name": "q", "queue": {"fill": 1}}]}, "would fill for ever"),
        ({"manifests": [vpa("Sometimes")]}, "updateMode"),
        ({"manifests": [hpa(minReplicas=60)]}, "maxReplicas"),
    ],
)
def test_bad_input_is_named(scenario, complaint):
    with pytest.raises(InputError, match=complaint):
        load_scenario(scenario)


def test_a_cron_trigger_holds_its_replicas_from_start_to_end(running):
    trigger = {"type": "cron", "metadata": {"start": "0 9 * * mon-fri", "end": "0 17 * * *", "desiredReplicas": "6"}}
    cluster = running(
        web(0), thing("keda.sh/v1alpha1", "ScaledObject", scaleTargetRef=TARGET, triggers=[trigger]), until="539m"
    )
    seen = [replicas(cluster)]
    for step in ("3m", "484m"):
        cluster.advance(step)
        seen.append(replicas(cluster))
    assert seen == [0, 6, 0]


def test_the_random_expander_follows_the_seed(running):
    def chosen(seed):
        pools = [pool(0, 4, name, autoscale={"max": 1}) for name in ("left", "right")]
        cluster = running(web(1), nodes=pools, clusterAutoscaler={"expander": "random"}, seed=seed, until="15s")
        return "left" in cluster.events("TriggeredScaleUp")[0]["message"]

    picks = [chosen(seed) for seed in range(8)]
    assert set(picks) == {True, False}
    assert picks[:3] == [chosen(seed) for seed in range(3)]
