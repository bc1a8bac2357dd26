"""Upstream's own programs, on loopback: kube-apiserver, kube-scheduler and kubectl."""

import json
import secrets
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

from emulator.runtime.children import Child, running
from emulator.runtime.etcd_server import local_etcd
from emulator.runtime.ports import free_urls
from tests.support.commands import eventually
from tests.support.needs import program


class Upstream:
    """A running kube-apiserver. It is asked in the same way as `commands.Served`."""

    def __init__(self, folder, url):
        self.folder, self.url, self.kubeconfig = folder, url, folder / "kubeconfig"
        self.token = secrets.token_hex(16)
        self.certificate = folder / "certs" / "apiserver.crt"  # the server makes it

    def open(self, method, path, body=None, content_type=None, headers=None):
        """The response, whatever its code."""
        content_type = content_type or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": content_type, "Authorization": f"Bearer {self.token}", **(headers or {})}
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        try:
            return opener.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=60)
        except urllib.error.HTTPError as refusal:
            return refusal

    def request(self, *arguments, **options):
        """The code and the decoded body."""
        with self.open(*arguments, **options) as response:
            return response.status, json.load(response)

    def get(self, path):
        return self.request("GET", path)[1]

    def is_ready(self):
        try:
            with self.open("GET", "/readyz") as response:
                return response.status == 200 and self.request("GET", "/api/v1/namespaces/default")[0] == 200
        except OSError:
            return False


@contextmanager
def kube_apiserver(folder, *more_flags, disabled_admission=("ServiceAccount", "TaintNodesByCondition")):
    """An `Upstream` with an etcd of its own, and no controllers. Its files and logs go in `folder`."""
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    with local_etcd(program("etcd"), folder) as etcd:
        upstream = Upstream(folder, free_urls(1)[0].replace("http:", "https:"))
        (folder / "tokens.csv").write_text(f"{upstream.token},admin,admin,system:masters\n")
        key = folder / "service-accounts.key"
        subprocess.run([program("openssl"), "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        flags = {
            "etcd-servers": etcd.url,
            "cert-dir": upstream.certificate.parent,
            "secure-port": upstream.url.rpartition(":")[2],
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "AlwaysAllow",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "local",
            "service-cluster-ip-range": "10.0.0.0/24",
            "enable-priority-and-fairness": "false",
            "disable-admission-plugins": ",".join(disabled_admission),
        }
        command = [program("kube-apiserver"), *(f"--{flag}={value}" for flag, value in flags.items()), *more_flags]
        with running(Child("kube-apiserver", command, folder / "logs" / "kube-apiserver.log")) as child:
            eventually(lambda: child.failure() or upstream.is_ready(), 180)
            assert not child.failure(), child.failure()
            upstream.kubeconfig.write_text(json.dumps(_kubeconfig(upstream)))
            yield upstream
            child.process.kill()  # it would spend seconds on draining


def _kubeconfig(upstream):
    cluster = {"server": upstream.url, "certificate-authority": str(upstream.certificate)}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "upstream", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": upstream.token}}],
        "contexts": [{"name": "upstream", "context": {"cluster": "upstream", "user": "admin"}}],
        "current-context": "upstream",
    }


@contextmanager
def kube_scheduler(folder, kubeconfig, *more_flags, name="default-scheduler", **configuration):
    """The `Child`, which logs to `folder/NAME.log`. The keywords are a KubeSchedulerConfiguration's."""
    folder.mkdir(parents=True, exist_ok=True)
    defaults = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 100_000, "burst": 100_000},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": name}],
    }
    config = folder / f"{name}.json"
    config.write_text(json.dumps(defaults | configuration))
    command = [program("kube-scheduler"), f"--config={config}", "--secure-port=0", *more_flags]
    with running(Child(name, command, folder / f"{name}.log")) as child:
        yield child


def kubectl_command(kubeconfig, *arguments):
    """Its cache is kept beside the kubeconfig, and not in the home folder."""
    cache = kubeconfig.parent / "kubectl-cache"
    return [program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={cache}", *map(str, arguments)]


def kubectl(kubeconfig, *arguments, stdin=None):
    """The finished process, whatever its exit code."""
    command = kubectl_command(kubeconfig, *arguments)
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
