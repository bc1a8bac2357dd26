"""Starts etcd, kube-apiserver, kube-controller-manager and kube-scheduler from PATH. Only this user can reach them."""

import json
import secrets
import shutil
import ssl
import time
import urllib.request
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from apiserver.model.objects import Obj, merge_patch
from apiserver.model.run_errors import RunError
from apiserver.model.values.service_ranges import CLUSTER_IPS
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.certificates import issue
from emulator.runtime.access.secret_files import write_secret
from emulator.runtime.etcd.server import local_etcd
from emulator.runtime.system.children import Child
from emulator.runtime.system.ports import LOOPBACK, free_urls
from emulator.runtime.upstream.api.access import ClusterAccess

VERSION = "1.34.3"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
DISABLED_ADMISSION = ("ServiceAccount", "TaintNodesByCondition")
START_SECONDS = 180

# The controllers that the emulator has too. Any other would act on objects that a scenario only stores.
_CONTROLLERS = (
    *("job", "replicaset", "deployment", "daemonset", "statefulset", "disruption", "resourcequota", "namespace"),
    *("garbage-collector", "pod-garbage-collector", "ttl-after-finished", "node-lifecycle", "taint-eviction"),
    *("persistentvolume-binder", "persistentvolume-protection", "persistentvolumeclaim-protection", "cronjob"),
    "resourceclaim",
)
_POLL_SECONDS = 0.05


class Program(NamedTuple):
    """A running process, and the address at which it serves."""

    child: Child
    url: str


def require(programs: Sequence[str] = PROGRAMS) -> None:
    """Raise RunError, with the command that installs them, if any of these programs is not on PATH."""
    if absent := [name for name in programs if not shutil.which(name)]:
        raise RunError(
            f"the upstream backend needs {', '.join(absent)} on PATH. To install: micromamba create -y -p ~/upstream "
            f'-c conda-forge etcd kubernetes-server={VERSION} && export PATH="$HOME/upstream/bin:$PATH"'
        )


class ControlPlane:
    """One cluster's credentials and programs.

    etcd listens only on Unix sockets, in a folder that no other user may enter. The other programs listen on loopback
    with TLS, and require the token that is kept in the same folder.
    """

    def __init__(self, folder: Path, logs: Path) -> None:
        self._folder, self._logs = folder.resolve() / "private", logs
        self._folder.mkdir(0o700, parents=True)
        (self._folder / "logs").symlink_to(logs.resolve())  # where etcd's log goes
        logs.mkdir(parents=True, exist_ok=True)
        self.url, self.token, issued = _free_url(), secrets.token_hex(32), issue([LOOPBACK])
        self.endpoint = Endpoint(self.url, self.token, issued.authority)
        self.tls = ssl.create_default_context(cadata=issued.authority)
        self.kubeconfig = self._write("kubeconfig", json.dumps(_kubeconfig(self.url, issued.authority, self.token)))
        self._serving = {
            "bind-address": LOOPBACK,
            "tls-cert-file": self._write("server.crt", issued.certificate),
            "tls-private-key-file": self._write("server.key", issued.key),
        }

    @property
    def access(self) -> ClusterAccess:
        return ClusterAccess(self.url, self.tls, lambda _: f"Bearer {self.token}")

    def read(self, url: str, seconds: float = 10) -> bytes:
        """Return the body of a GET from one of the programs. Raises OSError or HTTPException."""
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self.token}"})
        with opener.open(request, timeout=seconds) as response:
            return bytes(response.read())

    @contextmanager
    def etcd(self) -> Iterator[Program]:
        """Run etcd. Unlike the other programs, etcd is ready when the block begins."""
        with local_etcd("etcd", self._folder) as etcd:
            assert etcd.child
            try:
                yield Program(etcd.child, etcd.url)
            finally:
                etcd.child.kill()

    @contextmanager
    def api_server(
        self, etcd: Program, *more_flags: str, disabled_admission: Sequence[str] = DISABLED_ADMISSION
    ) -> Iterator[Program]:
        key = self._write("service-accounts.key", _service_account_key())
        flags = {
            "etcd-servers": etcd.url,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",
            "token-auth-file": self._write("tokens.csv", f"{self.token},admin,admin,system:masters\n"),
            "anonymous-auth": "false",
            "authorization-mode": "AlwaysAllow",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "local",
            "service-cluster-ip-range": str(CLUSTER_IPS),
            "enable-priority-and-fairness": "false",
            "disable-admission-plugins": ",".join(disabled_admission),
        }
        given = {flag.lstrip("-").partition("=")[0] for flag in more_flags}
        if "authorization-mode" in given:  # the program would add the mode to the default one
            del flags["authorization-mode"]
        command = ["kube-apiserver", *_arguments(flags), *more_flags]
        with self._serving_at(self.url, "kube-apiserver", command, "/readyz", "/api/v1/namespaces/default") as program:
            yield program

    @contextmanager
    def controller_manager(self, *more_flags: str) -> Iterator[Program]:
        flags = {
            "kubeconfig": self.kubeconfig,
            "leader-elect": "false",
            "controllers": ",".join(f"{name}-controller" for name in _CONTROLLERS),
            "flex-volume-plugin-dir": "volume-plugins",  # the program creates this folder, by default under /usr
        }
        command = ["kube-controller-manager", *_arguments(flags), *self._delegation(), *more_flags]
        with self._serving_at(_free_url(), "kube-controller-manager", command, "/healthz") as program:
            yield program

    @contextmanager
    def scheduler(self, name: str, configuration: Obj) -> Iterator[Program]:
        """Run a kube-scheduler. It reports ready once its cache holds the cluster."""
        name = f"kube-scheduler.{name.replace('/', '.')}"
        connected = merge_patch(configuration, {"clientConnection": {"kubeconfig": str(self.kubeconfig)}})
        command = ["kube-scheduler", f"--config={self._write(f'{name}.json', json.dumps(connected))}"]
        with self._serving_at(_free_url(), name, [*command, *self._delegation()], "/readyz") as program:
            yield program

    def _delegation(self) -> list[str]:
        """Return the flags by which a program has the API server check tokens.

        The program has no authorizer to ask, so it admits only system:masters.
        """
        return [f"--authentication-kubeconfig={self.kubeconfig}", "--authentication-skip-lookup"]

    @contextmanager
    def _serving_at(self, url: str, name: str, command: list[str], *checks: str) -> Iterator[Program]:
        def answers() -> bool:
            with suppress(OSError, HTTPException):
                return all(self.read(url + path) for path in checks)
            return False

        program = Path(shutil.which(command[0]) or command[0]).absolute()
        flags = [*command[1:], *_arguments({**self._serving, "secure-port": url.rpartition(":")[2]})]
        child = Child(name, [str(program), *flags], self._logs / f"{name}.log", answers=answers, cwd=self._folder)
        try:
            yield Program(child, url)
        finally:
            child.kill()  # no state is kept, and on SIGTERM an API server would drain for seconds

    def _write(self, name: str, text: str) -> Path:
        return write_secret(self._folder / name, text)


def await_readiness(awaited: Child, *others: Child) -> None:
    """Wait until `awaited` is ready. Raises RunError if that takes too long, or if it or one of `others` ends."""
    deadline = time.monotonic() + START_SECONDS
    while not awaited.answers():
        if failure := next(filter(None, (child.failure() for child in (*others, awaited))), None):
            raise RunError(failure)
        if time.monotonic() > deadline:
            raise RunError(f"{awaited.name} was not ready within {START_SECONDS} s: {awaited.last_line()}")
        time.sleep(_POLL_SECONDS)


def _service_account_key() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def _free_url() -> str:
    return free_urls(1)[0].replace("http:", "https:")


def _arguments(flags: Obj) -> list[str]:
    return [f"--{flag}={value}" for flag, value in flags.items()]


def _kubeconfig(url: str, authority: str, token: str) -> Obj:
    cluster = {"server": url, "certificate-authority-data": b64encode(authority.encode()).decode()}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "upstream", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "upstream", "context": {"cluster": "upstream", "user": "admin"}}],
        "current-context": "upstream",
    }
