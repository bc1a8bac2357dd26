"""kubectl and Helm, with no special flags, against `schedlab up`. Each test has a namespace of its own."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from kubernetes import client, config

from apiserver.model.schema.api_types import type_of
from apiserver.model.schema.conformance import conform
from tests.support.apps import deployment
from tests.support.builders import pod
from tests.support.commands import eventually, serving
from tests.support.helm import life_of_a_release
from tests.support.needs import program
from tests.support.upstream import kubectl, kubectl_command

APPLICATION = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: app, image: "app:1", resources: {requests: {cpu: 250m, memory: 64Mi}}}
        - {name: proxy, image: "proxy:1"}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {greeting: hello}
"""
DEFINITION = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget, shortNames: [wd]}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
"""


class Kubectl:
    def __init__(self, kubeconfig, namespace):
        self.kubeconfig, self.namespace = kubeconfig, namespace

    def attempt(self, line, stdin=None):
        return kubectl(self.kubeconfig, "-n", self.namespace, *line.split(), stdin=stdin)

    def __call__(self, line, stdin=None):
        """Its output. It must succeed, and have nothing to complain of."""
        done = self.attempt(line, stdin)
        assert (done.returncode, re.sub(r"No resources found.*\n", "", done.stderr)) == (0, "")
        return done.stdout

    def get(self, what):
        return json.loads(self(f"get {what} -o json"))

    def rows(self, what):
        header, *lines = (re.split(r"\s{3,}", line) for line in self(f"get {what}").splitlines())
        return [dict(zip(header, line, strict=False)) for line in lines]

    def start(self, line):
        command = kubectl_command(self.kubeconfig, "-n", self.namespace, *line.split())
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("kubectl") / "state", "up", "--store", "memory", "--speed", "10") as served:
        yield served


@pytest.fixture
def k(up, request):
    namespace = f"test-{request.node.location[1]}"
    run = Kubectl(up.kubeconfig, namespace)
    run(f"create namespace {namespace}")
    return run


def test_an_application_is_applied_changed_scaled_and_deleted(k):
    assert k("apply -f -", APPLICATION).count(" created") == 3
    assert "successfully rolled out" in k("rollout status deployment/web")
    assert k("apply -f -", APPLICATION).count(" unchanged") == 3
    k("set image deployment/web app=app:2")
    k("scale deployment/web --replicas=3")
    assert "successfully rolled out" in k("rollout status deployment/web")
    (row,) = k.rows("deployments -o wide")
    assert (row["READY"], row["IMAGES"], row["SELECTOR"]) == ("3/3", "app:2,proxy:1", "app=web")
    listed = {line.partition("/")[0] for line in k("get all -o name").splitlines()}
    assert listed == {"pod", "service", "deployment.apps", "replicaset.apps"}
    assert "Scaled up replica set" in k("describe deployment web")

    without_proxy = APPLICATION.replace('        - {name: proxy, image: "proxy:1"}\n', "")
    assert "deployment.apps/web configured" in k("apply -f -", without_proxy)
    assert [each["image"] for each in k.get("deployment web")["spec"]["template"]["spec"]["containers"]] == ["app:1"]
    k("delete -f -", APPLICATION)
    eventually(lambda: not k.get("all")["items"])


def test_a_pod_is_run_awaited_labelled_and_inspected(k):
    k("run one --image=app:1")
    k("wait --for=condition=Ready pod/one")
    k("label pod one tier=front")
    (row,) = k.rows("pods -l tier=front -o wide")
    assert (row["NAME"], row["READY"], row["STATUS"], row["RESTARTS"]) == ("one", "1/1", "Running", "0")
    assert f"Successfully assigned {k.namespace}/one to {row['NODE']}" in k("describe pod one")
    assert re.search(rf"{k.namespace} +one ", k(f"describe node {row['NODE']}"))
    assert "start" in k("logs one").lower()
    assert k("top pod one").splitlines()[1].startswith("one ")
    assert row["NODE"] in k("top nodes")
    k("delete pod one --now")
    assert "NotFound" in k.attempt("get pod one").stderr


def test_get_watch_prints_a_row_for_each_change(k):
    k("run before --image=app:1")
    with k.start("get pods -w") as watching:
        try:
            assert watching.stdout.readline().split() == ["NAME", "READY", "STATUS", "RESTARTS", "AGE"]
            k("create -f -", json.dumps(pod("short", duration="1s", metadata={"namespace": None})))
            statuses = []
            while "Completed" not in statuses:
                name, _, status, *_ = watching.stdout.readline().split()
                statuses += [status] if name == "short" else []
        finally:
            watching.kill()
    assert statuses[0] == "Pending"
    assert "Running" in statuses


def test_the_create_commands_which_send_protobuf_store_what_they_print(k):
    for line in (
        "deployment idle --image=app:1 --replicas=0 --port=80",
        "job once --image=app:1 -- sleep 1",
        "priorityclass low --value=-5",
        "quota small --hard=pods=5,requests.memory=1Gi",
        "pdb half --selector=app=idle --min-available=50%",
        "secret generic key --from-literal=a=b",
    ):
        meant = json.loads(k(f"create -o json --dry-run=client {line}"))
        assert contains(json.loads(k(f"create -o json {line}")), meant), line
    k("wait --for=condition=Complete job/once")


def contains(whole, part):
    if isinstance(part, dict):
        return all(contains(whole.get(key, {}), item) for key, item in part.items() if key != "status")
    if isinstance(part, list):
        return all(contains(*pair) for pair in zip(whole, part, strict=True))
    return whole == part


def test_a_drain_is_held_back_by_a_disruption_budget(k):
    k("create deployment guarded --image=app:1")
    k("create pdb guarded --selector=app=guarded --min-available=1")
    k("rollout status deployment/guarded")
    node = k.rows("pods -o wide")[0]["NODE"]
    k(f"taint node {node} repair=soon:NoSchedule")
    k(f"cordon {node}")
    assert k.rows(f"node {node}")[0]["STATUS"] == "Ready,SchedulingDisabled"
    drain = f"drain {node} --pod-selector=app=guarded"
    with k.start(drain) as held:
        try:
            assert any("would violate the pod's disruption budget" in line for line in held.stdout)
        finally:
            held.kill()
    k("scale deployment/guarded --replicas=2")
    eventually(lambda: k.rows("pdb")[0]["ALLOWED DISRUPTIONS"] == "1")
    assert f"node/{node} drained" in k(drain)
    assert node not in [row["NODE"] for row in k.rows("pods -o wide")]
    k(f"uncordon {node}")
    k(f"taint node {node} repair-")
    assert not k.get(f"node {node}")["spec"].get("taints")


def test_a_misspelt_field_is_refused_unless_validation_is_relaxed(k):
    misspelt = APPLICATION.replace("replicas:", "replikas:").partition("---")[0]
    assert 'strict decoding error: unknown field "spec.replikas"' in k.attempt("apply -f -", misspelt).stderr
    relaxed = k.attempt("apply --validate=warn -f -", misspelt)
    assert (relaxed.returncode, relaxed.stderr) == (0, 'Warning: unknown field "spec.replikas"\n')


def test_a_list_is_applied_and_so_is_a_manifest_on_the_server_side(k):
    listing = {"apiVersion": "v1", "kind": "List", "items": list(yaml.safe_load_all(APPLICATION))[1:]}
    assert k("apply -f -", json.dumps(listing)).count(" created") == 2
    assert k("apply --server-side -f -", APPLICATION.replace("hello", "bye")).count("serverside-applied") == 3
    assert k.get("configmap web")["data"] == {"greeting": "bye"}


def test_a_defined_kind_is_discovered_and_has_its_own_columns(k):
    k("apply -f -", DEFINITION)
    widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 3}}"
    k("apply -f -", f"---\n{widget}")
    k("apply -f -", f"---\n{widget.replace('3', '4')}")
    assert k.rows("wd") == [{"NAME": "w", "SIZE": "4"}]


def test_the_official_python_client_reads_what_the_emulator_writes(k):
    k("apply -f -", APPLICATION)
    k("create job once --image=app:1 -- sleep 1")
    k("create pdb web --selector=app=web --min-available=1")
    k("wait --for=condition=Complete job/once")
    k("rollout status deployment/web")
    with config.new_client_from_config(str(k.kubeconfig)) as session:
        core, apps = client.CoreV1Api(session), client.AppsV1Api(session)
        for listing in (
            core.list_node,
            core.list_namespace,
            core.list_pod_for_all_namespaces,
            core.list_event_for_all_namespaces,
            apps.list_deployment_for_all_namespaces,
            apps.list_replica_set_for_all_namespaces,
            client.BatchV1Api(session).list_job_for_all_namespaces,
            client.PolicyV1Api(session).list_pod_disruption_budget_for_all_namespaces,
        ):
            assert listing().items
        assert client.VersionApi(session).get_code().minor == "34"
    for obj in k.get("all,nodes,events,pdb,leases -A")["items"]:
        assert conform(obj, type_of(obj["apiVersion"], obj["kind"])).unknown == []


def test_questions_about_the_server_are_answered(k):
    assert k("auth can-i create pods") == "yes\n"
    assert "Server Version: v1.34" in k("version")
    assert "tolerationSeconds\t<integer>" in k("explain pod.spec.tolerations")


def test_helm_installs_upgrades_rolls_back_and_uninstalls(up, tmp_path):
    """Helm spends most of its time between polls, so both versions run at once."""
    names = ["helm3", "helm4"]
    for name in names:
        program(name)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: life_of_a_release(up, name, tmp_path / name), names))


def test_kubectl_moves_to_server_side_apply_and_meets_a_scalers_field(up):
    def run(command, manifest=None):
        return kubectl(up.kubeconfig, *command.split(), *(("-f", "-") if manifest else ()), stdin=json.dumps(manifest))

    labelled, plain = deployment("moved", 1, minReadySeconds=1), deployment("moved", 2)
    assert run("apply", labelled).returncode == 0
    moved = run("apply --server-side", plain)
    assert (moved.returncode, moved.stderr) == (0, "")
    stored = up.get("/apis/apps/v1/namespaces/default/deployments/moved")
    assert (stored["spec"]["replicas"], stored["spec"].get("minReadySeconds")) == (2, None)
    assert "kubectl-client-side-apply" not in [each["manager"] for each in stored["metadata"]["managedFields"]]
    assert run("diff --server-side", plain).returncode == 0

    assert run("scale deployment/moved --replicas=3").returncode == 0
    assert 'conflict with "kubectl" with subresource "scale"' in run("apply --server-side", plain).stderr
    assert "+  replicas: 2" in run("diff --server-side --force-conflicts", plain).stdout
