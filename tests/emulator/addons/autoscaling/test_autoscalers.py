import pytest

import emulator
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import DEPLOYMENTS, HPAS, NODES
from apiserver.model.objects import condition_of
from emulator.addons.autoscaling.api.kinds import VPAS
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS, NODE_POOLS
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.explain.node import explain_node
from emulator.report.runs import sections_of
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from tests.support.apps import SCHEDULER, deployment, living, names, patch, pool, ready
from tests.support.builders import pod
from tests.support.emulator.autoscalers import TARGET, hpa, named, replicas, thing, web


def vpa(mode):
    return thing("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", targetRef=TARGET, updatePolicy={"updateMode": mode})


def node_pool(template=None, **spec):
    return thing("karpenter.sh/v1", "NodePool", template={"spec": template or {}}, **spec)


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


def types(cluster):
    return [node["metadata"]["labels"]["node.kubernetes.io/instance-type"] for node in cluster.list(NODES)]


@pytest.mark.parametrize(
    ("notes", "budget", "after"),
    [(None, "1", "compute-2"), (None, "0", "compute-16"), ({"karpenter.sh/do-not-disrupt": "true"}, "1", "compute-16")],
)
def test_karpenter_takes_the_cheapest_type_and_consolidates_if_allowed(running, notes, budget, after):
    cluster = running(
        web(12, notes=notes), node_pool(disruption={"budgets": [{"nodes": budget}]}), nodes=[], until="2m"
    )
    assert types(cluster) == ["compute-16"]
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": 2})
    cluster.advance("5m")
    assert (types(cluster), len(cluster.list(NODE_CLAIMS)), len(living(cluster))) == ([after], 1, 2)


def test_karpenter_keeps_to_its_limits(running):
    assert types(running(web(12), node_pool(limits={"cpu": 8}), nodes=[], until="5m")) == ["compute-8"]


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


def test_a_scheduled_budget_holds_consolidation_until_it_lapses(running):
    budgets = [{"nodes": "0", "schedule": "@daily", "duration": "1h"}]
    cluster = running(web(4), node_pool(disruption={"budgets": budgets}), nodes=[], until="2m")
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": 0})
    cluster.advance("57m")
    assert types(cluster) == ["compute-4"]
    cluster.advance("2m")
    assert types(cluster) == []


def test_the_random_expander_follows_the_seed(running):
    def chosen(seed):
        pools = [pool(0, 4, name, autoscale={"max": 1}) for name in ("left", "right")]
        cluster = running(web(1), nodes=pools, clusterAutoscaler={"expander": "random"}, seed=seed, until="15s")
        return "left" in cluster.events("TriggeredScaleUp")[0]["message"]

    picks = [chosen(seed) for seed in range(8)]
    assert set(picks) == {True, False}
    assert picks[:3] == [chosen(seed) for seed in range(3)]


def test_karpenter_buys_from_a_users_catalogue(running, tmp_path):
    (tmp_path / "types.csv").write_text("Name;CPU;Memory;Price\ntiny;1;4;0,1\ndear;8;32;9\nbargain;16;64Gi;0,5\n")
    cluster = running(web(6), node_pool(), nodes=[], karpenter={"trace": str(tmp_path / "types.csv")}, until="2m")
    assert types(cluster) == ["bargain"]


CAPACITY = "karpenter.sh/capacity-type"
TAINTS = [{"key": key, "effect": "PreferNoSchedule"} for key in "ab"]


def buying(*capacities):
    return {"requirements": [{"key": CAPACITY, "operator": "In", "values": list(capacities)}]}


def bought(cluster):
    """Each node's type, capacity type and price."""
    metadata = [node["metadata"] for node in cluster.list(NODES)]
    deals = [(each["labels"][CAPACITY], float(each["annotations"]["schedlab/price"])) for each in metadata]
    return sorted((type_, *deal) for type_, deal in zip(types(cluster), deals, strict=True))


def web_with(replicas, **spec):
    return deployment("web", replicas, pod("web", cpu=1, spec=spec))


# An hour of compute-4 costs 4 * 0.03 + 8 * 0.004 = 0.152, and 35% of that is 0.0532.
@pytest.mark.parametrize(
    ("template", "selector", "capacity", "price"),
    [
        ({}, None, "on-demand", 0.152),
        (buying("spot", "on-demand"), None, "spot", 0.0532),
        (buying("spot", "on-demand"), {CAPACITY: "on-demand"}, "on-demand", 0.152),
    ],
)
def test_spot_is_bought_if_the_pool_names_it_and_the_pods_allow_it(running, template, selector, capacity, price):
    cluster = running(web_with(4, nodeSelector=selector), node_pool(template), nodes=[], until="2m")
    assert bought(cluster) == [("compute-4", capacity, price)]
    before = cluster.result().cost
    cluster.advance("1h")
    assert cluster.result().cost - before == pytest.approx(price, abs=2e-4)


def test_a_type_without_a_spot_price_is_not_sold_as_spot(running, tmp_path):
    (path := tmp_path / "types.csv").write_text("name,cpu,memory,price,spot_price\nsmall,2,4,0.1,\nbig,8,16,1,0.3\n")
    cluster = running(web(), node_pool(buying("spot")), nodes=[], karpenter={"trace": str(path)}, until="2m")
    assert bought(cluster) == [("big", "spot", 0.3)]


def test_on_demand_gives_way_to_spot_but_spot_not_to_cheaper_spot(running):
    cluster = running(web(4), node_pool(buying("on-demand")), nodes=[], until="2m")
    patch(cluster, NODE_POOLS, "web", spec={"template": {"spec": buying("spot", "on-demand")}})
    cluster.advance("5m")
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": 1})
    cluster.advance("5m")
    assert bought(cluster) == [("compute-4", "spot", 0.0532)]


def test_pods_that_must_be_spread_over_capacity_types_get_both(running):
    rule = {"topologyKey": CAPACITY, "maxSkew": 1, "minDomains": 2, "whenUnsatisfiable": "DoNotSchedule"}
    app = web_with(2, topologySpreadConstraints=[rule | {"labelSelector": {"matchLabels": {"app": "web"}}}])
    cluster = running(app, node_pool(buying("spot", "on-demand")), nodes=[], until="5m")
    assert bought(cluster) == [("compute-2", "on-demand", 0.076), ("compute-2", "spot", 0.0266)]
    assert len(ready(cluster)) == 2


def disruptions(cluster):
    return [each["message"].removeprefix("Disrupting Node: ") for each in cluster.events("DisruptionTerminating")]


@pytest.mark.parametrize(
    ("change", "drifts"),
    [
        ({"template": {"metadata": {"labels": {"team": "a"}}}}, True),
        ({"template": {"spec": {"taints": TAINTS[:1]}}}, True),
        ({"template": {"spec": {"expireAfter": "24h"}}}, True),
        ({"template": {"spec": buying("spot")}}, True),
        ({"template": {"spec": buying("spot", "on-demand")}}, False),
        ({"template": {"spec": {"taints": TAINTS[::-1]}}}, False),
        ({"weight": 5, "limits": {"cpu": 100}}, False),
    ],
)
def test_a_node_that_its_pool_no_longer_describes_is_replaced_before_it_is_drained(running, change, drifts):
    cluster = running(
        web(), node_pool({"taints": TAINTS}, disruption={"consolidateAfter": "Never"}), nodes=[], until="2m"
    )
    patch(cluster, NODE_POOLS, "web", spec=change)
    cluster.advance("55s")  # a node takes 60 s to come
    assert [each["spec"]["nodeName"] for each in ready(cluster)] == ["web-0"] * 2
    cluster.advance("5m")
    assert (disruptions(cluster), names(cluster.list(NODES))) == (["Drifted"] * drifts, [f"web-{drifts:d}"])
    assert len(ready(cluster)) == 2


@pytest.mark.parametrize(("left", "reasons"), [(4, []), (1, ["Underutilized"]), (0, ["Empty"])])
def test_a_budget_against_drift_does_not_hold_up_consolidation(running, left, reasons):
    budgets = [{"nodes": "0", "reasons": ["Drifted"]}]
    cluster = running(web(4), node_pool(disruption={"budgets": budgets}), nodes=[], until="2m")
    patch(cluster, NODE_POOLS, "web", spec={"template": {"metadata": {"labels": {"team": "a"}}}})
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": left})
    cluster.advance("5m")
    assert disruptions(cluster) == reasons


def test_do_not_disrupt_holds_a_drifted_node(running):
    cluster = running(web(notes={"karpenter.sh/do-not-disrupt": "true"}), node_pool(), nodes=[], until="2m")
    patch(cluster, NODE_POOLS, "web", spec={"template": {"spec": buying("spot")}})
    cluster.advance("5m")
    assert bought(cluster) == [("compute-2", "on-demand", 0.076)]
