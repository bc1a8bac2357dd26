"""A real control plane with RBAC, an audit log and emulated nodes, as the cluster that is read."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from emulator.runtime.upstream.backend.programs import PROGRAMS
from tests.support.commands import environment, eventually
from tests.support.needs import program
from tests.support.upstream import NODES_COMMAND, kube_apiserver, kube_scheduler, kubectl

AT_REST = Path(__file__).with_name("cluster.yaml")
SHOP_PODS = "/api/v1/namespaces/initech-shop/pods"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


def pool(name, count, generation):
    labels = {"initech.example/generation": str(generation), "initech.example/rack": f"{name}rack"}
    return {"name": name, "count": count, "labels": labels, "capacity": {"cpu": 4, "memory": "8Gi"}}


@contextmanager
def source_cluster(folder, *flags):
    for name in PROGRAMS:
        program(name)
    (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
    (folder / "nodes.json").write_text(json.dumps({"nodes": [pool("initechold", 1, 9), pool("initechnew", 2, 10)]}))
    audit = f"--audit-policy-file={folder / 'audit.json'}", f"--audit-log-path={folder / 'audit.log'}"
    with ExitStack() as stack:
        server = stack.enter_context(kube_apiserver(folder, "--authorization-mode=RBAC", *audit, *flags))
        stack.enter_context(server.control_plane.controller_manager("--kube-api-qps=1000", "--kube-api-burst=1000"))
        stack.enter_context(kube_scheduler(folder, server.kubeconfig))
        command = [*NODES_COMMAND, folder / "nodes.json", "--kubeconfig", server.kubeconfig]
        kubelets = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment()))
        stack.callback(kubelets.kill)
        yield server


def admin(server, *arguments, stdin=None):
    done = kubectl(server.kubeconfig, *arguments, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return done.stdout


def bring_to_rest(server):
    """Apply cluster.yaml, and roll its Deployment out once more with only an env value changed."""

    def is_at_rest(revision):
        pods = server.get(SHOP_PODS)["items"]
        web = server.get("/apis/apps/v1/namespaces/initech-shop/deployments/initech-web")
        jobs = server.get("/apis/batch/v1/namespaces/initech-shop/jobs")["items"]
        ended = [c for job in jobs for c in job["status"].get("conditions", ()) if c["type"] in ("Complete", "Failed")]
        return (
            sorted(pod["status"]["phase"] for pod in pods) == ["Failed", *["Running"] * 6, *["Succeeded"] * 2]
            and [web["status"].get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")] == [3, 3, 3]
            and web["metadata"]["annotations"].get("deployment.kubernetes.io/revision") == revision
            and len(ended) == 2
        )

    admin(server, "apply", "-f", AT_REST)
    eventually(lambda: is_at_rest("1"))
    admin(server, "-n", "initech-shop", "set", "env", "deploy/initech-web", "INITECH_TOKEN=CANARY-second")
    eventually(lambda: is_at_rest("2"))


def token_of(server, name, *rules):
    """Return the token of a new service account that these RBAC rules are given to."""
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    binding = {
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    for path, body in (
        (f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules}),
        (f"{RBAC}/clusterrolebindings", binding),
        (accounts, {"metadata": {"name": name}}),
        (f"{accounts}/{name}/token", {"spec": {}}),
    ):
        code, answer = server.request("POST", path, body)
        assert code == 201, answer
    return answer["status"]["token"]


def audited(server, account):
    entries = map(json.loads, (server.folder / "audit.log").read_text().splitlines())
    return [each for each in entries if each["user"]["username"] == f"system:serviceaccount:default:{account}"]
