"""A release's whole life, with the chart of `helm create` and the additions in tests/support/chart."""

import json
import shutil
import subprocess

from tests.support.commands import environment, eventually
from tests.support.needs import ROOT, program


def life_of_a_release(up, name, folder):
    """The program, the release and its namespace all have this name."""
    homes = environment(**{f"HELM_{each}_HOME": str(folder / each) for each in ("CACHE", "CONFIG", "DATA")})
    chart, scope = folder / "shop", f"namespaces/{name}"
    web, service = f"/apis/apps/v1/{scope}/deployments/web", f"/api/v1/{scope}/services/web"

    def helm(*arguments, succeeds=True):
        command = [program(name), f"--kubeconfig={up.kubeconfig}", f"--namespace={name}", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=homes, timeout=120)
        assert (done.returncode == 0) == succeeds, done.stderr
        assert not (succeeds and done.stderr)
        return done.stdout

    def state():
        spec, status = (up.get(web)[part] for part in ("spec", "status"))
        pod = spec["template"]["spec"]
        return pod["containers"][0]["image"], pod.get("nodeSelector"), status["updatedReplicas"]

    folder.mkdir()
    helm("create", chart)
    shutil.copytree(ROOT / "tests/support/chart", chart, dirs_exist_ok=True)
    release = name, chart, "--wait", "--timeout=60s", "--set=fullnameOverride=web,service.type=LoadBalancer"
    linux = {"kubernetes.io/os": "linux"}

    first = "--set=image.tag=one", f"--set-json=nodeSelector={json.dumps(linux)}"
    helm("install", *release, *first, "--create-namespace", "--wait-for-jobs")
    assert state() == ("nginx:one", linux, 1)
    assert up.get(f"/apis/batch/v1/{scope}/jobs/seed")["status"]["succeeded"] == 1
    assert up.get(f"/api/v1/{scope}/persistentvolumeclaims/data")["status"]["phase"] == "Bound"
    assert eventually(lambda: up.get(service)["status"]["loadBalancer"].get("ingress"))
    allocated = up.get(service)["spec"]
    operations = {each["manager"]: each["operation"] for each in up.get(web)["metadata"]["managedFields"]}
    assert set(operations.values()) == ({"Apply", "Update"} if name == "helm4" else {"Update"})

    helm("upgrade", *release, "--set=image.tag=two,replicaCount=3,ingress.enabled=true")
    assert state() == ("nginx:two", None, 3)
    assert up.get(f"/apis/example.com/v1/{scope}/gizmos/gizmo")["spec"] == {"release": "2"}

    helm("upgrade", *release, "--set=image.tag=three,ingress.enabled=true,migration=exit 1", succeeds=False)
    assert state() == ("nginx:two", None, 3)

    helm("rollback", name, 1, "--wait", "--timeout=60s")
    assert state() == ("nginx:one", linux, 1)
    assert up.get(service)["spec"] == allocated
    assert up.get(f"/apis/networking.k8s.io/v1/{scope}/ingresses")["items"] == []
    history = [each["status"] for each in json.loads(helm("history", name, "--output=json"))]
    assert history == ["superseded", "superseded", "failed", "deployed"]

    helm("uninstall", name, "--wait", "--timeout=60s")
    assert up.get(f"/api/v1/{scope}/pods/farewell")["status"]["phase"] == "Succeeded"
    assert [up.request("GET", path)[0] for path in (web, service)] == [404, 404]
    assert up.get(f"/api/v1/{scope}/secrets")["items"] == []
