"""Admission webhooks, against small HTTP servers on loopback."""

import runpy

import pytest

from apiserver.client.outbound import ALLOWED_HOSTS_VARIABLE, LOOPBACK, why_not_allowed
from apiserver.model import requests
from apiserver.model.kinds import JOBS, MUTATING_WEBHOOKS, PODS
from apiserver.model.objects import merge_patch
from apiserver.model.requests import Request
from emulator.addons.autoscaling.api.kinds import VPAS
from tests.support.apiserver.webhooks import create, listening, patching, send
from tests.support.apiserver.webhooks import hook as hook
from tests.support.builders import job, node, pod
from tests.support.needs import ROOT


def test_the_example_sends_gpu_pods_to_their_scheduler_and_refuses_unlabelled_gpu_jobs(make_cluster, tmp_path):
    with listening(runpy.run_path(str(ROOT / "examples/webhook.py"))["Webhook"]) as host:
        manifest = tmp_path / "webhook.yaml"
        manifest.write_text((ROOT / "examples/webhook.yaml").read_text().replace("127.0.0.1:8443", host))
        cluster = make_cluster(manifests=[str(manifest), pod("early", gpu=1), pod("plain")])
        refused = create(cluster, job("nameless", pod("x", gpu=1)), JOBS)
        labelled = merge_patch(job("train", pod("x", gpu=1)), {"metadata": {"labels": {"team": "vision"}}})
        assert create(cluster, labelled, JOBS).code == create(cluster, job("light"), JOBS).code == 201
        cluster.advance("1s")
    assert (refused.code, refused.body["message"]) == (
        403,
        'admission webhook "team.gpu.example.com" denied the request: a GPU Job needs the label team',
    )
    schedulers = {each["metadata"]["name"][:5]: each["spec"]["schedulerName"] for each in cluster.list(PODS)}
    assert schedulers == dict.fromkeys(("early", "train"), "gpu-scheduler") | dict.fromkeys(
        ("plain", "light"), "default-scheduler"
    )


def test_what_a_webhook_adds_is_defaulted_and_validated(cluster, hook):
    send(cluster, hook.configuration(MUTATING_WEBHOOKS))
    sidecar = {"name": "proxy", "image": "proxy:1", "resources": {"limits": {"cpu": 0.5}}}
    hook.decide = lambda *_: patching("/spec/containers/-", sidecar) | {"warnings": ["injected"]}
    reply = create(cluster, pod("a"))
    assert (reply.body["status"]["qosClass"], reply.warnings) == ("Burstable", ("injected",))
    assert reply.body["spec"]["containers"][1]["resources"]["requests"] == {"cpu": "500m"}
    hook.decide = lambda *_: patching("/spec/restartPolicy", "Sometimes")
    assert create(cluster, pod("b")).code == 422
    hook.decide = lambda *_: patching("/spec/containers", "none")
    assert create(cluster, pod("c")).code == 500


def test_a_pod_that_a_webhook_reviews_still_gets_its_vpas_recommendation(cluster, hook):
    send(cluster, hook.configuration())
    owner = {"apiVersion": "example.com/v1", "kind": "Widget", "name": "w"}
    vpa = create(cluster, {"metadata": {"name": "v"}, "spec": {"targetRef": owner}}, VPAS).result()
    owned = merge_patch(pod("a", cpu=1), {"metadata": {"ownerReferences": [owner | {"uid": "1", "controller": True}]}})
    advice = [{"containerName": owned["spec"]["containers"][0]["name"], "target": {"cpu": "250m"}}]
    cluster.send(requests.patch_status(VPAS, vpa, {"recommendation": {"containerRecommendations": advice}})).result()
    assert create(cluster, owned).result()["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "250m"
    assert hook.seen[0]["object"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "250m"


def test_a_webhook_is_called_again_if_it_asks_and_a_later_one_changes_the_object(cluster, hook):
    send(cluster, hook.configuration(MUTATING_WEBHOOKS, "a", reinvocationPolicy="IfNeeded"))
    send(cluster, hook.configuration(MUTATING_WEBHOOKS, "b"))
    hook.decide = lambda _, http: patching("/metadata/labels", {"last": http.path[1:]})
    assert create(cluster, pod("p")).body["metadata"]["labels"] == {"last": "a"}
    assert len(hook.seen) == 3


def test_rules_and_selectors_choose_what_a_webhook_sees(cluster, hook):
    cluster.add(node("n"), pod("watched", labels={"a": "b"}), pod("other"))
    selector = {"matchLabels": {"a": "b"}}
    send(cluster, hook.configuration(operations=("UPDATE", "DELETE"), objectSelector=selector))
    send(cluster, hook.configuration(name="bindings", on="pods/binding"))
    send(cluster, hook.configuration(name="elsewhere", namespaceSelector=selector))
    create(cluster, pod("late", labels={"a": "b"}))
    for name in ("watched", "other"):
        send(cluster, Request("patch", PODS, "default", name, {"metadata": {"annotations": {"x": "y"}}}))
    send(cluster, Request("create", PODS, "default", "other", {"target": {"name": "n"}}, "binding"))
    hook.decide = lambda *_: {"allowed": False}
    assert send(cluster, Request("delete", PODS, "default", "watched")).code == 400
    seen = [(r["operation"], r["kind"]["kind"], r["name"], bool(r["object"]), bool(r["oldObject"])) for r in hook.seen]
    assert seen == [
        ("UPDATE", "Pod", "watched", True, True),
        ("CREATE", "Binding", "other", True, False),
        ("DELETE", "Pod", "watched", False, True),
    ]
    assert cluster.pod("watched")


def test_a_host_that_the_list_leaves_out_is_never_called(cluster, hook, monkeypatch):
    monkeypatch.setenv(ALLOWED_HOSTS_VARIABLE, "hooks.example.com")
    (warning,) = send(cluster, hook.configuration()).warnings
    assert "--allow-host 127.0.0.1" in warning
    assert (create(cluster, pod("a")).code, hook.seen) == (500, [])
    monkeypatch.setenv(ALLOWED_HOSTS_VARIABLE, hook.host)
    assert create(cluster, pod("a")).code == 201


@pytest.mark.parametrize(
    ("url", "allowed", "passes"),
    [
        ("http://localhost:1/", [LOOPBACK], True),
        ("https://[::1]/", [LOOPBACK], True),
        ("http://localhost.example.com/", [LOOPBACK], False),
        ("http://192.0.2.1/", [LOOPBACK], False),
        ("https://Hooks.example.com/", ["hooks.example.com:443"], True),
        ("https://hooks.example.com:444/", ["hooks.example.com:443"], False),
    ],
)
def test_hosts_are_judged_by_their_spelling(url, allowed, passes):
    assert (why_not_allowed(url, allowed) is None) == passes
