"""The timeline's `drain` against real `kubectl drain`, on two equal nodes of the real control plane."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import emulator
from emulator.measure.recorder import Progress
from emulator.runtime.loading import load_scenario
from emulator.runtime.upstream.backend.run import run_upstream
from loadtest.harness.figure import Figure

LONG = True

_DRAIN_AT = 20.0
_FLAGS = ("--ignore-daemonsets", "--delete-emptydir-data", "--force")


def _scenario() -> dict[str, Any]:
    """The pools `step` and `kubectl` each hold 30 free pods, and 4 under a budget that are ready after 7 s."""
    nodes, manifests = [], []
    for side in ("step", "kubectl"):
        size = {"capacity": {"cpu": 8, "memory": "16Gi"}, "labels": {"side": side}}
        nodes += [{"name": side, **size}, {"name": f"{side}-spare", "taints": ["spare:NoSchedule"], **size}]
        for name, replicas, delay in ((f"{side}-free", 30, 0), (f"{side}-guarded", 4, 7)):
            probe = {"tcpSocket": {"port": 80}, "initialDelaySeconds": delay}
            spec = {
                "nodeSelector": {"side": side},
                "containers": [{"name": "c", "image": "c", "readinessProbe": probe}],
            }
            template = {"metadata": {"labels": {"app": name}}, "spec": spec}
            own = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
            manifests.append({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": own})
        budget = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": f"{side}-guarded"}}}
        kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
        manifests.append({**kind, "metadata": {"name": side}, "spec": budget})
    opening = [
        {"at": _DRAIN_AT - 3, "patch": {"target": f"node/{side}-spare-0", "with": {"spec": {"taints": []}}}}
        for side in ("step", "kubectl")
    ]
    timeline = [*opening, {"at": _DRAIN_AT, "drain": "step-0"}]
    return {"duration": "75s", "nodes": nodes, "manifests": manifests, "timeline": timeline}


def _kubectl_drain(state_dir: Path) -> tuple[float, int]:
    """Return how many seconds kubectl took, and how many pods it evicted."""
    access = f"--kubeconfig={state_dir / 'kubeconfig'}", f"--cache-dir={state_dir / 'kubectl-cache'}"
    began = time.monotonic()
    command = ["kubectl", *access, "drain", "kubectl-0", "--timeout=50s", *_FLAGS]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.monotonic() - began, sum(line.endswith(" evicted") for line in printed.splitlines())


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as threads:
        started: list[Future[tuple[float, int]]] = []

        def start_kubectl(progress: Progress) -> None:
            if progress.now >= _DRAIN_AT and not started:
                started.append(threads.submit(_kubectl_drain, Path(folder)))

        real = run_upstream(load_scenario(_scenario()), start_kubectl, emulator.LiveOptions(state_dir=Path(folder)))
        seconds, evicted = started[0].result()
    fewest = real["availability"]["workloads"]["deployment/kubectl-guarded"]["fewestReady"]
    yield Figure("kubectl drain", seconds, "s")
    for where, result in (("the real control plane", real), ("the virtual clock", emulator.run(_scenario()))):
        drain, guarded = result["drains"][0], result["availability"]["workloads"]["deployment/step-guarded"]
        # The two may differ by one of kubectl's retries, and by its last poll.
        yield Figure(f"the step, on {where}", drain["seconds"], "s", at_least=seconds - 6, at_most=seconds + 6)
        yield Figure("  pods evicted", drain["evicted"], at_least=evicted, at_most=evicted)
        yield Figure("  fewest ready under the budget", guarded["fewestReady"], at_least=fewest, at_most=fewest)
