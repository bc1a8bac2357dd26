"""`schedlab snapshot` and `schedlab record`, on a real control plane with RBAC and an audit log."""

import json
import signal
import subprocess
import sys
import threading
import zlib
from base64 import b64encode
from contextlib import contextmanager

import pytest
import yaml

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import PODS
from apiserver.model.objects import parse_timestamp
from apiserver.model.run_errors import RunError
from emulator.cli.commands.recording import record, snapshot
from emulator.experiments.capacity.count import capacity_for
from emulator.experiments.cluster_input import LiveCluster
from emulator.experiments.explain.pod import explain_pod
from emulator.experiments.live_tables import live_tables
from emulator.runtime.upstream.api import reader
from emulator.runtime.upstream.api.kubeconfig import access_in
from tests.support.builders import pod
from tests.support.commands import SCHEDLAB, environment, eventually
from tests.support.emulator.stories import story, told
from tests.support.recording.proxy import proxy_for
from tests.support.recording.source import SHOP_PODS, admin, audited, bring_to_rest, source_cluster, token_of
from tests.support.upstream import kubeconfig_with, self_signed

READ = ["get", "list", "watch"]
ALL = {"apiGroups": ["*"], "resources": ["*"]}
CERTIFICATE, KEY = self_signed("CN=me,O=system:masters")
OTHER_PODS = "/api/v1/namespaces/default/pods"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    (folder / "clients.crt").write_bytes(CERTIFICATE)
    with source_cluster(folder, f"--client-ca-file={folder / 'clients.crt'}") as started:
        bring_to_rest(started)
        # This account may do anything, so the audit log shows what the commands chose to do.
        started.user = {"token": token_of(started, "reader", ALL | {"verbs": ["*"]})}
        started.readers = kubeconfig_with(started, folder / "reader", started.user)
        yield started


def objects_in(path):
    return list(yaml.load_all(path.read_text(), yaml.CSafeLoader))


def names_in(path, kind):
    return sorted(each["metadata"]["name"] for each in objects_in(path) if each["kind"] == kind)


def shop_pods(server):
    return sorted(each["metadata"]["name"] for each in server.get(SHOP_PODS)["items"])


def lines_in(path):
    """The whole lines that have been written so far."""
    data = path.read_bytes()
    data = zlib.decompressobj(31).decompress(data) if path.suffix == ".gz" else data
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


def changes_in(path, name):
    return [each for each in lines_in(path) if each.get("object", {}).get("metadata", {}).get("name") == name]


def create(server, path, body):
    code, stored = server.request("POST", path, body)
    assert code == 201, stored
    return stored


def create_pod(server, name, script=None, **metadata):
    container = {"name": "main", "image": "none", "command": ["sh", "-c", script or "serve CANARY-later"]}
    spec = {"containers": [container], "restartPolicy": "Never", "tolerations": [{"operator": "Exists"}]}
    spec |= {} if script else {"schedulingGates": [{"name": "example.com/never"}]}
    return create(server, OTHER_PODS, {"metadata": {"name": name, **metadata}, "spec": spec})


@pytest.fixture(autouse=True)
def no_other_pods(server):
    yield
    server.request("DELETE", f"{OTHER_PODS}?gracePeriodSeconds=0")


@contextmanager
def recording(kubeconfig, out, *more):
    command = [*SCHEDLAB, "record", "--kubeconfig", kubeconfig, "--out", out, *more]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            process.said = ""
            while "Recording to" not in process.said:
                process.said += (line := process.stderr.readline())
                assert line, process.said
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(("name", "anonymize"), [("dump.yaml", False), ("dump.json", True)])
def test_a_snapshot_of_a_cluster_at_rest_stays_at_rest(server, tmp_path, make_cluster, name, anonymize):
    snapshot(out := tmp_path / name, server.readers, anonymize=anonymize)
    dumped = json.loads(out.read_text())["items"] if anonymize else objects_in(out)

    def placed(pods):
        return {
            pod["metadata"]["uid"]: (pod["spec"]["nodeName"], pod["status"]["phase"])
            for pod in pods
            if pod["kind"] == "Pod" and "deletionTimestamp" not in pod["metadata"]
        }

    cluster = make_cluster(manifests=[str(out)], schedulers=[{"name": "default-scheduler"}])
    cluster.advance("1h")
    assert len(placed(dumped)) == 9
    assert placed(cluster.list(PODS)) == placed(dumped)
    assert not [each for reason in ("SuccessfulCreate", "Killing", "Scheduled") for each in cluster.events(reason)]
    for kind, resource in (("ReplicaSet", "replicasets.apps"), ("ControllerRevision", "controllerrevisions.apps")):
        assert len(cluster.list(resource)) == sum(each["kind"] == kind for each in dumped) == 2
    assert cluster.list("poddisruptionbudgets.policy")[0]["status"]["disruptionsAllowed"] == 1
    assert "CANARY" not in out.read_text() + json.dumps(cluster.list(PODS)) + str(cluster.result())
    assert ("initech" in out.read_text().lower()) != anonymize
    assert out.stat().st_mode & 0o777 == 0o600


def test_capacity_and_explain_say_of_a_real_cluster_what_they_say_of_its_snapshot(server, tmp_path):
    (copied := tmp_path / "pod.json").write_text(json.dumps(pod("big", cpu=3)))
    snapshot(dump := tmp_path / "dump.yaml", server.readers)

    def answers(files, live):
        counted = capacity_for(copied, files, print, most=100, live=live)
        explained = explain_pod(shop_pods(server)[-1], "initech-shop", files, live, None, print)
        return counted.outcome(), explained.outcome()

    counted, explained = answers([], LiveCluster(server.readers))
    assert counted["fits"] > 0 and explained["feasible"]
    assert (counted, explained) == answers([dump], None)


def test_why_tells_what_the_objects_and_events_of_a_real_cluster_hold(server):
    tables = live_tables(access_in(server.readers, None), print)
    failed = next(each for each in server.get(SHOP_PODS)["items"] if each["status"]["phase"] == "Failed")
    its_own = story(tables, failed["metadata"]["name"])
    assert told(its_own, "bound") == f"It was bound to {failed['spec']['nodeName']}."
    assert told(its_own, "ended") == "It failed."
    (created,) = (step.time for step in its_own.steps if step.kind == "created")
    assert parse_timestamp(its_own.origin) + created == parse_timestamp(failed["metadata"]["creationTimestamp"])
    assert "Events that have expired" in its_own.lacks[0]
    assert "BackoffLimitExceeded" in told(story(tables, failed["metadata"]["ownerReferences"][0]["name"]), "notice")


def test_explain_names_what_it_may_not_read(server, tmp_path):
    def explain_as(name, *resources):
        token = token_of(server, name, {"apiGroups": [""], "resources": resources, "verbs": ["list"]})
        live, warnings = LiveCluster(kubeconfig_with(server, tmp_path / name, {"token": token})), []
        explain_pod(shop_pods(server)[-1], "initech-shop", [], live, None, warnings.append)
        return " ".join(warnings)

    assert "takes no account of persistentvolumes" in explain_as("few", "nodes", "pods")
    with pytest.raises(RunError, match="cannot read the nodes"):
        explain_as("fewer", "pods")


def test_a_recording_has_each_change_and_only_reads(server, tmp_path, make_cluster):
    out = tmp_path / "recording.jsonl.gz"
    with recording(server.readers, out, "--for", "1h") as process:
        pod = create_pod(server, "short", "echo CANARY-run; sleep 0.4; exit 7")
        admin(server, "annotate", "-n", "initech-shop", "deploy/initech-web", "note=a CANARY")
        (ran,) = eventually(lambda: [each for each in lines_in(out) if each.get("type") == "RAN"])
        server.request("DELETE", f"{OTHER_PODS}/short")
        eventually(lambda: changes_in(out, "short")[-1]["type"] == "DELETED")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    header, *lines = lines_in(out)
    types = [each["type"] for each in lines]
    assert (header["kind"], header["format"], header["unread"]) == ("Recording", 1, {})
    assert set(types[: types.index("SYNCED")]) == {"LISTED"} and types[-1] == "END" and types.count("RAN") == 1
    assert [each["t"] for each in lines] == sorted(each["t"] for each in lines)
    assert (ran["pod"], ran["exitCode"]) == (pod["metadata"]["uid"], 7) and 0 <= ran["seconds"] < 2
    assert (changes_in(out, "short")[0]["type"], changes_in(out, "short")[0]["by"]) == ("ADDED", "Python-urllib")
    assert next(each["by"] for each in changes_in(out, "initech-web") if "by" in each) == "kubectl-annotate"
    assert "CANARY" not in str(lines) and "managedFields" not in str(lines)
    assert out.stat().st_mode & 0o777 == 0o600

    replayed = make_cluster(replay=str(out), schedulers=[{"name": "default-scheduler"}])
    replayed.advance("1m")
    assert "CANARY" not in json.dumps(replayed.list(PODS)) + str(replayed.result()) and len(replayed.list(PODS)) >= 9

    entries = audited(server, "reader")
    assert {each["verb"] for each in entries} == set(READ)
    assert not [each for each in entries if "secrets" in each["requestURI"] or "configmaps" in each["requestURI"]]


def test_a_recording_bridges_a_dropped_and_an_expired_watch(server, tmp_path):
    create_pod(server, "doomed"), create_pod(server, "changed")
    watches, expire = [], threading.Event()

    def expired(line):
        assert expire.wait(60)
        return json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410}}).encode() + b"\n"

    def fault(request):
        if request.resource != "pods" or "watch" not in request.query:
            return False
        watches.append(request)
        match len(watches):  # the first only checks that watching is allowed
            case 2:
                return request.relay(lambda line: None)
            case 3:
                return request.refuse(429)
            case 4:
                return request.relay(lambda line: line if b'"first"' in line else expired(line))

    out = tmp_path / "recording.jsonl"
    with proxy_for(server, fault) as proxy:
        kubeconfig = kubeconfig_with(server, tmp_path / "kubeconfig", server.user, proxy.url)
        with recording(kubeconfig, out) as process:
            create_pod(server, "first")
            eventually(lambda: changes_in(out, "first"))
            server.request("DELETE", f"{OTHER_PODS}/doomed")
            server.request("PATCH", f"{OTHER_PODS}/changed", {"metadata": {"labels": {"new": "yes"}}})
            create_pod(server, "doomed")
            expire.set()
            eventually(lambda: len(watches) == 5)
            create_pod(server, "last")
            eventually(lambda: changes_in(out, "last"))
    # The process has been killed, and has left all that it had seen.
    told = [(each["type"], each.get("resource") or each["object"]["metadata"]["name"]) for each in lines_in(out)[-6:]]
    assert told == [
        *(("ADDED", "first"), ("GAP", "pods"), ("DELETED", "doomed")),
        *(("MODIFIED", "changed"), ("ADDED", "doomed"), ("ADDED", "last")),
    ]
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("expiries", [1, 99])
def test_a_list_in_pages_survives_expiry_and_a_dropped_connection(server, tmp_path, monkeypatch, expiries):
    monkeypatch.setattr(reader, "PAGE_SIZE", 4)
    expired, dropped = [], []

    def fault(request):
        if request.resource != "pods" or "continue" not in request.query:
            return False
        if (token := request.query["continue"]).startswith("later"):
            request.path = request.path.replace("continue=later", "continue=")
        elif len(expired) < expiries:
            expired.append(request)
            return request.refuse(410, metadata={"continue": f"later{token}"})
        return not dropped and (dropped.append(request) or request.relay(lambda line: None))

    with proxy_for(server, fault) as proxy:
        snapshot(out := tmp_path / "dump.yaml", kubeconfig_with(server, tmp_path / "config", server.user, proxy.url))
    assert names_in(out, "Pod") == shop_pods(server)
    assert len(expired) == min(expiries, 4) and dropped


def test_throttling_is_waited_out_and_an_expired_token_is_renewed(server, tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text(
        "import json, os\n"
        f"token = {server.user['token']!r} if os.path.exists('ran') else {server.token!r}\n"
        "open('ran', 'w')\n"
        "version = 'client.authentication.k8s.io/v1'\n"
        "print(json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': {'token': token}}))"
    )
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": [str(plugin)]}}
    of_nodes = []

    def fault(request):
        if request.resource == "nodes":
            of_nodes.append(request.time)
            return len(of_nodes) == 1 and request.refuse(429, {"Retry-After": "1"})
        return request.resource == "pods" and server.token in request.headers["Authorization"] and request.refuse(401)

    with proxy_for(server, fault) as proxy:
        snapshot(out := tmp_path / "dump.yaml", kubeconfig_with(server, tmp_path / "config", user, proxy.url))
    assert of_nodes[1] - of_nodes[0] >= 0.99
    assert names_in(out, "Pod") == shop_pods(server)


def test_a_context_with_a_client_certificate(server, tmp_path):
    config = json.loads(kubeconfig_with(server, path := tmp_path / "config", {"token": "wrong"}).read_text())
    user = {"client-certificate-data": b64encode(CERTIFICATE).decode(), "client-key-data": b64encode(KEY).decode()}
    config["users"].append({"name": "me", "user": user})
    config["contexts"].append({"name": "mine", "context": {"cluster": "upstream", "user": "me"}})
    path.write_text(json.dumps(config))
    with pytest.raises(RunError, match="the credentials were refused"):
        snapshot(tmp_path / "dump.yaml", path)
    snapshot(out := tmp_path / "dump.yaml", path, "mine")
    assert len(names_in(out, "Node")) == 3


def test_what_is_forbidden_is_named(server, tmp_path, capsys):
    core = {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": READ}
    apps = {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"]}
    kubeconfig = kubeconfig_with(server, tmp_path / "config", {"token": token_of(server, "limited", core, apps)})
    record(out := tmp_path / "recording.jsonl", kubeconfig, duration="0s")
    unread = lines_in(out)[0]["unread"]
    assert (unread["jobs.batch"], unread["deployments.apps"]) == ("forbidden", "listed once, but forbidden to watch")
    assert "pods" not in unread and changes_in(out, "initech-web")
    assert "warning: not read (forbidden): namespaces, " in capsys.readouterr().err


def test_a_failed_run_leaves_the_old_file(server, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (out := folder / "old").write_text("old")
    nobody = kubeconfig_with(server, tmp_path / "nobody", {"token": token_of(server, "nobody")})
    with pytest.raises(RunError, match=r"cannot do without the nodes and pods of .* forbidden: namespaces"):
        snapshot(out, nobody)
    broken = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}
    with pytest.raises(InputError, match="exec plugin failed: process returned 1"):
        snapshot(out, kubeconfig_with(server, tmp_path / "broken", broken))
    for path, why in (
        (folder, "not a regular file"),
        (folder / "no" / "x", "cannot write"),
        (nobody, "the kubeconfig"),
    ):
        with pytest.raises(InputError, match=why):
            snapshot(path, nobody)
    assert list(folder.iterdir()) == [out]

    with (
        proxy_for(server, lambda request: "watch" in request.query and request.refuse(503)) as proxy,
        pytest.raises(RunError, match=r"lost the nodes .* The recording up to then is in .*partial-"),
    ):
        record(out, kubeconfig_with(server, tmp_path / "config", server.user, proxy.url), duration="0s")
    (partial,) = folder.glob("partial-*")
    assert out.read_text() == "old" and lines_in(partial)[-1]["type"] == "GAP"


def definition(resource, kind, version):
    plural, _, group = resource.partition(".")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind}, "versions": versions}
    return {"metadata": {"name": resource}, "spec": spec}


def test_add_ons_and_unknown_owners_are_found_by_discovery(server, tmp_path, make_cluster, capsys):
    for each in (
        definition("podgroups.scheduling.x-k8s.io", "PodGroup", "v1alpha1"),
        definition("localqueues.kueue.x-k8s.io", "LocalQueue", "v1beta1"),
        definition("initechdatabases.initech.example", "InitechDatabase", "v1"),
    ):
        create(server, DEFINITIONS, each)

    def custom(api_version, kind, spec):
        path = f"/apis/{api_version}/namespaces/default/{kind.lower()}s"
        eventually(lambda: "items" in server.get(path) if server.open("GET", path).status == 200 else None)
        return create(server, path, {"apiVersion": api_version, "kind": kind, "metadata": {"name": "it"}, "spec": spec})

    custom("scheduling.x-k8s.io/v1alpha1", "PodGroup", {"minMember": 2})
    custom("kueue.x-k8s.io/v1beta1", "LocalQueue", {})
    owner = custom("initech.example/v1", "InitechDatabase", {"replicas": 1, "dsn": "CANARY-custom"})
    reference = {
        "apiVersion": "initech.example/v1",
        "kind": "InitechDatabase",
        "name": "it",
        "uid": owner["metadata"]["uid"],
    }
    create_pod(server, "owned", ownerReferences=[reference])
    eventually(
        lambda: len({"initech.example", "kueue.x-k8s.io"} & {g["name"] for g in server.get("/apis")["groups"]}) == 2
    )

    snapshot(out := tmp_path / "dump.yaml", server.readers, anonymize=True)
    assert "serves v1beta1, and schedlab reads v1beta2): localqueues.kueue.x-k8s.io" in capsys.readouterr().err
    assert "CANARY" not in out.read_text() and "initech" not in out.read_text().lower()
    cluster = make_cluster(manifests=[str(out)])
    (pod,) = (each for each in cluster.list(PODS) if each["metadata"]["namespace"] == "default")
    (defined,) = names_in(out, "CustomResourceDefinition")
    assert cluster.list(defined)[0]["metadata"]["uid"] == pod["metadata"]["ownerReferences"][0]["uid"]
    assert cluster.list("podgroups.scheduling.x-k8s.io")[0]["spec"]["minMember"] == 2
