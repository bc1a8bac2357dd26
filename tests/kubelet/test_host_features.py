import pytest

import emulator
from apiserver.model import requests
from apiserver.model.core.rejections import REJECTION_REASONS
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES
from apiserver.model.run_errors import RunError
from emulator.runtime.loading import load_scenario
from tests.support.builders import node, pod, template_of
from tests.support.node_pods import pool

WINDOWS = {"labels": {"kubernetes.io/os": "windows"}}
STRICT = {"securityContext": {"supplementalGroupsPolicy": "Strict"}}
CONFINED = {"securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}}}
POD_LEVEL = {"resources": {"requests": {"cpu": "1"}}}
NO_APP_ARMOR = {"kubelet": {"appArmor": False}}
APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/main"


def setting(*names, **more):
    return {"securityContext": {"sysctls": [{"name": name, "value": "1"} for name in names]}, **more}


def allowing(*patterns):
    return {"kubelet": {"allowedUnsafeSysctls": list(patterns)}}


def outcome(cluster, name="p"):
    status = cluster.status(name)
    assert "reason" not in status or status["reason"] in REJECTION_REASONS
    return status.get("reason", status["phase"]), status.get("message", "").removeprefix("Pod was rejected: ")


@pytest.mark.parametrize(
    ("host", "spec", "cause"),
    [
        ({}, setting("net.ipv4.tcp_rmem", "kernel.shm_rmid_forced", "net/ipv4/ip_local_port_range"), None),
        ({}, setting("net.ipv4.tcp_wmem", "net.core.somaxconn", "kernel.sem"), '"net.core.somaxconn" not allowlisted'),
        (allowing("net.core.*"), setting("net/core/somaxconn"), None),
        (allowing("net/ipv4/conf/eth0.1/*"), setting("net.ipv4.conf.eth0/1.rp_filter"), None),
        (allowing("kernel.msg*", "kernel.sem"), setting("kernel.msgmax", "kernel.sem", hostNetwork=True), None),
        (allowing("net.core.somax"), setting("net.core.somaxconn"), '"net.core.somaxconn" not allowlisted'),
        (allowing("net.*"), setting("vm.max_map_count"), '"vm.max_map_count" not allowlisted'),
        (WINDOWS, setting("net.ipv4.tcp_rmem"), '"net.ipv4.tcp_rmem" not allowlisted'),
    ],
)
def test_a_sysctl_must_be_safe_or_allowed_and_in_a_namespace_of_the_pods_own(make_cluster, host, spec, cause):
    cluster = make_cluster(nodes=pool(**host))
    cluster.add(pod("p", on="n-0", spec=spec))
    cluster.advance("1s")
    assert outcome(cluster) == (("SysctlForbidden", f"forbidden sysctl: {cause}") if cause else ("Running", ""))


@pytest.mark.parametrize(
    ("pattern", "complaint"),
    [
        *((each, "not known to be namespaced") for each in ("vm.swappiness", "kernel.*", "net*", "*", "kernel.sem.*")),
        *((each, "must be a sysctl's name") for each in ("net.*.foo", "net.Core", "net.", "net." + "a" * 250)),
    ],
)
def test_a_pattern_with_which_a_kubelet_would_not_start_is_refused(pattern, complaint):
    with pytest.raises(InputError, match=rf"allowedUnsafeSysctls.*{complaint}"):
        load_scenario({"nodes": pool(**allowing(pattern))})


@pytest.mark.parametrize(
    ("host", "asked", "reason"),
    [
        ({}, WINDOWS, "PodOSSelectorNodeLabelDoesNotMatch"),
        ({}, {"spec": {"os": {"name": "windows"}}}, "PodOSNotSupported"),
        (WINDOWS, {"spec": {"os": {"name": "linux"}}}, "PodOSNotSupported"),
        (WINDOWS, WINDOWS | {"spec": {"os": {"name": "windows"}}}, "Running"),
        ({}, {"spec": {"nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}}}, "Running"),
        ({}, {"spec": STRICT}, "Running"),
        ({}, {"spec": CONFINED}, "Running"),
        (NO_APP_ARMOR, {}, "Running"),
        (NO_APP_ARMOR, {"spec": CONFINED}, "AppArmor"),
        (NO_APP_ARMOR, {"metadata": {"annotations": {APP_ARMOR_ANNOTATION: "runtime/default"}}}, "AppArmor"),
        (NO_APP_ARMOR, {"spec": {"securityContext": {"appArmorProfile": {"type": "Unconfined"}}}}, "Running"),
        ({}, {"spec": POD_LEVEL}, "Running"),
        (WINDOWS, {"spec": POD_LEVEL}, "PodLevelResourcesNotSupported"),
        (
            {"kubelet": {"featureGates": {"PodLevelResources": False}}},
            {"spec": POD_LEVEL},
            "PodLevelResourcesNotSupported",
        ),
        # Each of these pods fails two checks, and gets the reason of the earlier one.
        ({"more": {"nvidia.com/gpu": 1}}, {"gpu": 2, "spec": setting("net.a")}, "SysctlForbidden"),
        ({"more": {"nvidia.com/gpu": 1}}, {"gpu": 2, **WINDOWS}, "UnexpectedAdmissionError"),
        ({}, WINDOWS | {"spec": {"os": {"name": "windows"}}}, "PodOSSelectorNodeLabelDoesNotMatch"),
        ({}, {"cpu": 9, "spec": {"os": {"name": "windows"}}}, "PodOSNotSupported"),
        (NO_APP_ARMOR, {"cpu": 9, "spec": CONFINED}, "OutOfcpu"),
    ],
)
def test_the_node_must_support_what_a_pod_asks_of_its_system(make_cluster, host, asked, reason):
    cluster = make_cluster(nodes=pool(**host))
    cluster.add(pod("p", on="n-0", **asked))
    cluster.advance("1s")
    assert outcome(cluster)[0] == reason


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ({"nodeInfo": {"containerRuntimeVersion": "containerd://1.7.27"}}, "SupplementalGroupsPolicyNotSupported"),
        ({"features": {"supplementalGroupsPolicy": False}}, "SupplementalGroupsPolicyNotSupported"),
        (
            {
                "nodeInfo": {"containerRuntimeVersion": "containerd://2.1.0"},
                "features": {"supplementalGroupsPolicy": True},
            },
            "Running",
        ),
    ],
)
def test_strict_supplemental_groups_need_a_runtime_that_reports_them(cluster, status, reason):
    cluster.add(node("n1", status=status), pod("p", on="n1", spec=STRICT))
    cluster.advance("1s")
    assert outcome(cluster)[0] == reason


def test_a_running_pod_from_a_dump_shows_which_sysctls_its_kubelet_allows(make_cluster):
    dumped = pod("old", on="n1", spec=setting("net.core.somaxconn"), status={"phase": "Running"})
    cluster = make_cluster(manifests=[node("n1"), dumped])
    cluster.advance("1s")
    for fault in ("kubelet-down", None):
        marking = {"metadata": {"annotations": {"schedlab/fault": fault}}}
        cluster.send(requests.patch(NODES, cluster.get(NODES, "n1"), marking)).result()
        cluster.advance("1s")
    cluster.add(pod("same", on="n1", spec=setting("net.core.somaxconn")), pod("other", on="n1", spec=setting("net.a")))
    cluster.advance("1s")
    assert not cluster.events("InvalidFault")
    assert [outcome(cluster, name)[0] for name in ("old", "same", "other")] == ["Running", "Running", "SysctlForbidden"]


def forbidden_replicas(**keys):
    template = template_of(pod("p", labels={"app": "p"}, spec=setting("net.a", restartPolicy="Always")))
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": "p"}}, "template": template}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "p"}, "spec": spec}
    return {"nodes": pool(), "manifests": [owner], **keys}


def test_a_refusal_that_no_scheduler_could_foresee_is_a_rejection_and_a_loop_but_no_conflict():
    result = emulator.run(forbidden_replicas(duration="5s"))
    assert result["pods"]["rejected"] >= result["pods"]["created"] - 1 > 20
    assert result["conflicts"]["atKubelet"] == 0
    assert any("A loop" in note and "SysctlForbidden" in note for note in result["notes"])


def test_a_run_without_duration_stops_at_such_a_loop():
    with pytest.raises(RunError, match=r"would never end.*SysctlForbidden"):
        emulator.run(forbidden_replicas())


@pytest.mark.parametrize(("cpus", "left"), [("0,1", "6"), ("0-2,1-3,7", "3"), (5, "7"), ("", "7500m")])
def test_reserved_system_cpus_take_the_place_of_the_cpu_reservations(make_cluster, cpus, left):
    cluster = make_cluster(nodes=pool(cpu=8, kubelet={"reservedSystemCPUs": cpus, "kubeReserved": {"cpu": "500m"}}))
    cluster.advance("1s")
    assert cluster.get(NODES, "n-0")["status"]["allocatable"]["cpu"] == left
