"""The time and memory that `snapshot` takes on a real kube-apiserver, as the cluster grows tenfold."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from loadtest.harness.figure import Figure
from loadtest.upstream import Upstream, kube_apiserver

LONG = True


def measure(sizes: Sequence[int] = (3000, 30_000)) -> Iterator[Figure]:
    peaks = []
    with tempfile.TemporaryDirectory() as folder, kube_apiserver(Path(folder)) as server:
        for before, size in zip((0, *sizes), sizes, strict=False):
            with ThreadPoolExecutor(8) as threads:
                list(threads.map(partial(_create_pod, server), range(before, size)))
            for flags in ((), ("--anonymize",)):
                seconds, megabytes = _snapshot(server, size, *flags)
                yield Figure(" ".join((f"{size:,} pods", *flags)), seconds, "s")
                yield Figure("  memory", megabytes, "MB", at_most=250)
            peaks.append(megabytes)
    yield Figure("the larger cluster's memory over the smaller's", peaks[-1] / peaks[0], at_most=1.5)


def _create_pod(server: Upstream, index: int) -> None:
    env = [{"name": f"SETTING_{number}", "value": f"value {index} {number}"} for number in range(10)]
    container = {"name": "web", "image": "web:v1", "env": env, "resources": {"requests": {"cpu": "100m"}}}
    pod = {"metadata": {"generateName": f"web-{index}-", "labels": {"app": "web"}}, "spec": {"containers": [container]}}
    code, answer = server.request("POST", "/api/v1/namespaces/default/pods", pod)
    if code != 201:
        sys.exit(str(answer))


def _snapshot(server: Upstream, pods: int, *flags: str) -> tuple[float, float]:
    command = [sys.executable, "-m", "emulator", "snapshot", f"--kubeconfig={server.kubeconfig}", *flags]
    began = time.perf_counter()
    with subprocess.Popen([*command, f"--out={server.folder / 'dump.yaml'}"], stderr=subprocess.PIPE) as process:
        said = process.stderr.read().decode() if process.stderr else ""
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if f" {pods:,} pods" not in said:
        sys.exit(said)
    return time.perf_counter() - began, usage.ru_maxrss / 1024
