"""Starts a cluster, and Locust against it, as processes of their own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from emulator.runtime.system.children import Child, running

LOCUSTFILE = Path(__file__).with_name("locustfile.py")


class RunningCluster(NamedTuple):
    """A running cluster's process and kubeconfig."""

    pid: int
    kubeconfig: Path


@contextmanager
def cluster_up(*arguments: object, verb: str = "up") -> Iterator[RunningCluster]:
    """Run `schedlab up`, or `apiserver`, with these arguments. Exit with its error if it does not come up."""
    with tempfile.TemporaryDirectory(prefix="schedlab-load-") as folder:
        command = [sys.executable, "-m", "emulator", verb, *map(str, arguments), "--state-dir", folder]
        with running(Child(f"schedlab {verb}", command, Path(folder, "up.log"))) as up:
            while not Path(folder, "kubeconfig").exists():
                if failure := up.failure():
                    sys.exit(failure)
                time.sleep(0.05)
            yield RunningCluster(up.process.pid, Path(folder, "kubeconfig"))


def locust(kubeconfig: Path, *arguments: object, output: int | None = None) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "locust", "--locustfile", str(LOCUSTFILE), *map(str, arguments)]
    return subprocess.Popen(command, env={**os.environ, "KUBECONFIG": str(kubeconfig)}, stdout=output, stderr=output)
