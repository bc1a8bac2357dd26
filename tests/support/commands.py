"""The `schedlab` command, run as a user runs it."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

import psutil
import yaml

from tests.support.needs import ROOT

SCHEDLAB = [sys.executable, "-m", "emulator"]
# As it was before any fixture ran: the `live` one gives this process Ray's HOME and token.
_USERS_ENVIRONMENT = dict(os.environ)


def environment(**more):
    return {**_USERS_ENVIRONMENT, "PYTHONPATH": str(ROOT), **more}


def schedlab(*arguments, cwd=None, timeout=240, **env):
    command = [*SCHEDLAB, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=timeout, env=environment(**env))


def eventually(condition, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.05)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def pause(process):
    """Send SIGSTOP, and wait until it has taken effect. Before that, the child can still collect ready sockets."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


class Served:
    """A running `schedlab up` or `schedlab apiserver`."""

    def __init__(self, process, folder):
        self.process, self.folder, self.kubeconfig = process, folder, folder / "kubeconfig"
        eventually(lambda: self.kubeconfig.exists() or process.poll() is not None, 180)
        assert process.poll() is None, self.output()
        self.url = yaml.safe_load(self.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]

    def output(self):
        return self.folder.with_suffix(".out").read_text()

    def open(self, method, path, body=None, content_type=None, headers=None):
        """The response, whatever its code."""
        content_type = content_type or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": content_type, **(headers or {})}, method=method
        )
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            return refusal

    def request(self, *arguments, **options):
        """The code and the decoded body."""
        with self.open(*arguments, **options) as response:
            return response.status, json.load(response)

    def get(self, path):
        return self.request("GET", path)[1]


@contextmanager
def serving(folder, *arguments, **env):
    """`serving(tmp_path / "state", "up", "--store", "memory")`."""
    command = [*SCHEDLAB, *map(str, arguments), "--state-dir", str(folder)]
    with folder.with_suffix(".out").open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment(**env))
    try:
        yield Served(process, folder)
    finally:
        process.terminate()
        try:
            process.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()
            raise
