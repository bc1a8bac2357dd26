import pytest
import yaml

from apiserver.model.input.fields import InputError
from schedulers.engines.kube.filling import SCORED_PODS
from tests.support.apps import app, deployment, quota
from tests.support.builders import job, node, pod, template_of
from tests.support.capacity import apart, counted, on_port, spread
from tests.support.schedulers.random_clusters import DRIVER, HOST, ZONE, obj, shared_objects
from tests.support.schedulers.volumes import claim, claim_spec, user, volume

NODES = [node(name, cpu, labels={ZONE: name[0]}) for name, cpu in (("a1", 4), ("a2", 8), ("b1", 2))]
WEB = {"app": "web"}


def web(**spec):
    return pod("web", cpu=1, labels=WEB, spec=spec)


def limited(name="q", **spec):
    return obj("v1", "ResourceQuota", name, "default", spec=spec)


def stateful(storage_class):
    claims = [{"metadata": {"name": "data"}, "spec": claim_spec(storage_class)}]
    return app("StatefulSet", "web", web(), volumeClaimTemplates=claims)


def test_copies_take_the_room_that_running_pods_leave(tmp_path):
    running = [pod("old", cpu=3, on="a2"), pod("ended", cpu=2, on="b1", status={"phase": "Succeeded"})]
    assert counted(tmp_path, NODES + running, web()) == {
        "subject": "Pod default/web",
        "fits": 11,
        "byNode": {"a1": 4, "a2": 5, "b1": 2},
        "stoppedBy": "nodes",
        "message": "0/3 nodes are available: 3 Insufficient cpu.",
        "refused": dict.fromkeys(("a1", "a2", "b1"), "Insufficient cpu"),
        "quotaAllows": None,
    }


@pytest.mark.parametrize(
    ("subject", "fits", "reason"),
    [
        (pod("free"), 330, "3 Too many pods"),
        (web(**apart(HOST, "web")), 3, "anti-affinity"),
        (web(**apart(ZONE, "web")), 2, "anti-affinity"),
        (web(**spread(ZONE, "web")), 5, "2 node(s) didn't match pod topology spread"),
        (web(**on_port(80)), 3, "free ports"),
        (web(nodeName="b1", schedulingGates=[{"name": "later"}]), 14, "Insufficient cpu"),
        (deployment("web", 1, web(**apart(HOST, "web"))), 3, "anti-affinity"),
        (job("web", web()), 14, "Insufficient cpu"),
        (app("DaemonSet", "web", web()), 3, "anti-affinity"),
        (
            obj(
                "batch/v1",
                "CronJob",
                "web",
                spec={"schedule": "@daily", "jobTemplate": {"spec": job("w", web())["spec"]}},
            ),
            14,
            "Insufficient cpu",
        ),
    ],
)
def test_each_copy_counts_against_the_next(tmp_path, subject, fits, reason):
    found = counted(tmp_path, NODES, subject)
    assert (found["fits"], reason in found["message"]) == (fits, True), found


def test_the_rules_still_hold_once_the_copies_are_no_longer_scored(tmp_path):
    nodes = [node(f"n{index}", labels={ZONE: "ab"[index < 8]}) for index in range(20)]
    found = counted(tmp_path, nodes, pod("web", labels=WEB, spec=spread(ZONE, "web", skew=3)))
    assert found["fits"] == 2 * 8 * 110 + 3 > SCORED_PODS


def test_a_deployment_spreads_among_the_pods_of_its_own_revision(tmp_path):
    subject = deployment("web", 2, web(**spread(ZONE, "web", matchLabelKeys=["pod-template-hash"])))
    labels = WEB | {"pod-template-hash": "old"}
    template = subject["spec"]["template"] | {"metadata": {"labels": labels}}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": True}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    current = obj("apps/v1", "ReplicaSet", "web-old", "default", spec=spec, metadata={"ownerReferences": [owner]})
    running = [pod(f"web-{index}", on="a1", labels=labels) for index in range(2)]
    assert counted(tmp_path, [*NODES, *running, current], subject)["fits"] == 3
    assert counted(tmp_path, [*NODES, *running], subject)["fits"] == 5


def test_the_configuration_decides_the_filters_and_where_the_first_copies_go(tmp_path):
    constraint = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    arguments = [
        {"name": "PodTopologySpread", "args": {"defaultingType": "List", "defaultConstraints": [constraint]}},
        {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}},
    ]
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (config := tmp_path / "config.yaml").write_text(
        yaml.safe_dump(header | {"profiles": [{"pluginConfig": arguments}]})
    )
    found = counted(tmp_path, NODES, deployment("web", 1, web()), config_file=config)
    assert found["byNode"] == {"a1": 3, "b1": 2}


def test_admission_fills_in_requests_and_may_refuse_the_pod(tmp_path):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "2"}, "max": {"cpu": "3"}}]
    cluster = [*NODES, obj("v1", "LimitRange", "l", "shop", spec={"limits": limits})]
    assert counted(tmp_path, cluster, pod("free"), namespace="shop")["fits"] == 7
    large = pod("large", spec={"containers": [{"name": "c", "image": "i", "resources": {"limits": {"cpu": 4}}}]})
    assert counted(tmp_path, cluster, large)["fits"] == 3
    found = counted(tmp_path, cluster, large, namespace="shop")
    assert (found["fits"], found["stoppedBy"]) == (0, "admission")
    assert "maximum cpu usage per Container is 3" in found["message"]


@pytest.mark.parametrize(
    ("quotas", "fits", "message"),
    [
        ([quota(pods=5)], 4, "exceeded quota: q, requested: pods=1, used: pods=5, limited: pods=5"),
        ([quota(pods=5) | {"status": {"used": {"pods": "3"}}}], 2, "used: pods=5"),
        ([quota(pods=9), limited("cpu", hard={"requests.cpu": "3"})], 2, "used: requests.cpu=2500m"),
        ([limited(hard={"limits.memory": "1Gi"})], 0, "must specify limits.memory"),
        ([limited(hard={"pods": "1"}, scopes=["BestEffort"])], 13, "Insufficient cpu"),
    ],
)
def test_the_tightest_quota_stops_the_copies(tmp_path, quotas, fits, message):
    found = counted(tmp_path, [*NODES, pod("old", cpu="500m", on="a1"), *quotas], web())
    assert (found["fits"], message in found["message"]) == (fits, True), found


def test_an_invalid_quota_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"ResourceQuota default/q is invalid: spec\.scopes"):
        counted(tmp_path, [*NODES, limited(hard={"pods": "1"}, scopes=["Cheap"])], web())


def test_the_count_stops_at_its_limit(tmp_path):
    found = counted(tmp_path, NODES, web(), most=3)
    assert (found["fits"], found["stoppedBy"]) == (3, "max")


def attaching(name, most):
    drivers = [{"name": DRIVER, "nodeID": name, "allocatable": {"count": most}}]
    return obj("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


@pytest.mark.parametrize(
    ("subject", "more", "by_node"),
    [
        (stateful("local"), [volume("one", "9Gi", "a1"), volume("two", "9Gi", "a1")], {"a1": 2}),
        (stateful("zonal"), [attaching("a2", 3)], {"a1": 4, "a2": 3}),
        (stateful("immediate"), [attaching("a1", 1), attaching("a2", 3)], {"a1": 1, "a2": 3, "b1": 2}),
        (stateful("dynamic"), [limited(hard={"requests.storage": "9Gi"})], {"a2": 1}),
        (web(volumes=user("u", "shared")["spec"]["volumes"]), [claim("shared", "dynamic")], {"a1": 4, "a2": 8}),
        (user("u", "missing"), [], {}),
    ],
)
def test_each_copy_needs_its_volumes(tmp_path, subject, more, by_node):
    assert counted(tmp_path, [*NODES, *shared_objects(), *more], subject)["byNode"] == by_node


def test_a_claim_beside_the_pod_is_created_with_it(tmp_path):
    exclusive = claim("c", "immediate")
    exclusive["spec"]["accessModes"] = ["ReadWriteOncePod"]
    found = counted(tmp_path, [*NODES, *shared_objects()], exclusive, user("u", "c"))
    assert (found["fits"], "ReadWriteOncePod" in found["message"]) == (1, True)


def custom(**spec):
    names = {"kind": "Trainer", "plural": "trainers"}
    versions = [{"name": "v1", "served": True, "storage": True}]
    definition = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": versions}
    return [
        obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "trainers.example.com", spec=definition),
        obj("example.com/v1", "Trainer", "t", spec=spec),
    ]


def test_a_custom_resource_gives_its_only_pod_template(tmp_path):
    assert counted(tmp_path, NODES, *custom(worker=template_of(web())))["fits"] == 14


@pytest.mark.parametrize(
    ("subject", "error"),
    [
        ([node("n1")], "pod.yaml: expected one Pod, or one workload with a pod template, and found none"),
        ([web(), job("j")], "and found Pod web, Job j"),
        ([pod("bad", cpu="-1")], r"pod.yaml:\d+: .*must be greater than or equal to 0"),
        (custom(head=template_of(web()), worker=template_of(web())), r"2 pod templates \(spec.head, spec.worker\)"),
    ],
)
def test_a_file_without_one_valid_pod_is_refused(tmp_path, subject, error):
    with pytest.raises(InputError, match=error):
        counted(tmp_path, NODES, *subject)


def test_a_running_pod_of_the_dump_can_be_the_one_that_is_copied(tmp_path):
    metadata = {"uid": "1", "creationTimestamp": "2025-01-01T00:00:00Z"}
    running = pod("web", cpu=1, on="b1", metadata=metadata, spec={"priority": 0}, status={"phase": "Running"})
    assert counted(tmp_path, [*NODES, running], running)["byNode"] == {"a1": 4, "a2": 8, "b1": 1}
