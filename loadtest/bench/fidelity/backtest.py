"""Ten minutes of mixed load on the real control plane, recorded and then backtested.

`python -m loadtest.bench.fidelity.backtest SECONDS [FILE]` records for another length, and may keep the recording.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from random import Random
from typing import Any

from apiserver.model.emulation.behaviour import DURATION
from apiserver.model.objects import Obj
from emulator.cli.commands.recording import record
from emulator.experiments.backtest.run import Backtest
from loadtest.harness.figure import Figure

LONG = True

_LEAD_SECONDS = 2.5  # for the recorder's first listing
_ROUND_SECONDS = 60.0
_START_SECONDS = 120.0


def measure(seconds: float = 600.0, keep: Path | None = None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        recording = keep or Path(folder, "recording.jsonl")
        record_load(seconds, Path(folder), recording)
        figures, _ = Backtest(recording).run()
    for statistic, word in (("p50", "median"), ("p90", "p90")):
        for side in ("predicted", "recorded"):
            yield Figure(f"time to start, {word}, {side}", figures["toStart"][side][statistic], "s")
        ratio = figures["toStart"]["predicted"][statistic] / figures["toStart"]["recorded"][statistic]
        yield Figure("  predicted over recorded", ratio, at_least=0.85, at_most=1.15)
    created = figures["podsCreated"].values()
    yield Figure("pods created", sum(each["recorded"] for each in created), at_least=1)
    yield Figure("workloads", len(created))
    yield Figure(
        "  with another number of pods", sum(each["predicted"] != each["recorded"] for each in created), at_most=0
    )
    yield Figure("pending pods, mean, recorded", figures["pendingPods"]["recorded"]["mean"])
    yield Figure("  mean distance of the prediction", figures["pendingPods"]["meanDifference"])


def record_load(seconds: float, folder: Path, out: Path) -> None:
    """Play the load on the upstream backend, and record it. The recording keeps no stated duration, as a real one."""
    scenario, kubeconfig, log = folder / "load.json", folder / "state" / "kubeconfig", folder / "run.log"
    scenario.write_text(json.dumps(mixed_load(seconds)))
    command = [
        sys.executable,
        "-m",
        "emulator",
        "run",
        scenario,
        "--backend",
        "upstream",
        "--state-dir",
        kubeconfig.parent,
    ]
    with log.open("w") as output, subprocess.Popen(list(map(str, command)), stdout=output, stderr=output) as run:
        try:
            for module in ("emulator.experiments.recording.record", "emulator.runtime.upstream.api.kubeconfig"):
                import_module(module)  # so that the recorder is ready when the load begins
            deadline = time.monotonic() + _START_SECONDS
            while not kubeconfig.exists():
                if run.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"the control plane did not start: {log.read_text()}")
                time.sleep(0.02)
            record(out, kubeconfig, duration=f"{_LEAD_SECONDS + seconds}s")
        finally:
            run.terminate()
    lines = [json.loads(line, object_hook=_without_duration) for line in out.read_text().splitlines()]
    out.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def mixed_load(seconds: float) -> Obj:
    """Return a scenario whose load comes in rounds of a minute. Under a minute it is one round, made smaller.

    Each round has a rollout, a Job that fills the batch pool, one that waits for room behind it, and a wide one that
    waits for its controller's limit. The services begin on the pool `old`, which is drained half way. They all prefer
    it, so the number of pods that the drain evicts does not depend on how the scheduler breaks ties.
    """
    rounds = max(1, int(seconds // _ROUND_SECONDS))
    length, random = seconds / rounds, Random(1)
    scale = min(1.0, length / _ROUND_SECONDS)
    replicas, slots = max(3, round(24 * scale)), 4 * max(6, round(20 * scale))
    # A busy machine delays each wave of pods by up to a second, so a short round has one wave with a long wait.
    blocked, etl_cpu = (0.5, 1.0) if scale == 1 else (0.8, 0.5)
    timeline: list[Obj] = []

    def at(round_: int, share: float, **step: Any) -> None:
        timeline.append({"at": round(_LEAD_SECONDS + (round_ + share) * length, 3), **step})

    schedule = "* * * * *" if scale == 1 else f"@every {round(length / 2)}s"
    at(0, 0.0, apply=_cron_job(schedule, _job("report", max(2, slots // 10), 1, length / 12)))
    for index in range(rounds):
        at(index, 0.0, apply=_job(f"train-{index}", slots // 4, 4, length * blocked * random.uniform(1, 1.05)))
        width = round(slots * random.uniform(1.5, 1.8))
        at(index, 0.03, apply=_job(f"etl-{index}", width, etl_cpu, length * random.uniform(0.16, 0.19)))
        width = max(2, round(random.uniform(160, 240) * scale**2))
        at(index, 0.25, apply=_job(f"fan-out-{index}", width, 0.1, length * random.uniform(0.2, 0.3), "spot"))
        at(index, 0.05, patch={"target": "deployment/web", "with": {"spec": {"template": _service("web", index + 2)}}})
        if rounds > 1:
            at(
                index,
                0.3,
                patch={"target": "deployment/api", "with": {"spec": {"replicas": replicas * (2 - index % 2)}}},
            )
    at((rounds - 1) // 2, 0.5, drain={"pool": "old"})
    at(rounds - 1, 0.75, patch={"target": "cronjob/report", "with": {"spec": {"suspend": True}}})
    pools = {"old": (2, 4 * replicas), "new": (2, 4 * replicas), "batch": (slots // 4, 4), "spot": (4, 16)}
    return {
        "duration": seconds + _START_SECONDS,  # the run is ended once the recording is complete
        "nodes": [
            {"name": name, "count": count, "capacity": {"cpu": cpu, "memory": "256Gi"}}
            for name, (count, cpu) in pools.items()
        ],
        "manifests": [_deployment("web", replicas), _deployment("api", replicas), _budget("web")],
        "timeline": timeline,
    }


def _without_duration(mapping: Obj) -> Obj:
    return {key: value for key, value in mapping.items() if key != DURATION}


def _object(api_version: str, kind: str, name: str, spec: Obj) -> Obj:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _container(image: str, cpu: float) -> Obj:
    return {"name": "main", "image": image, "resources": {"requests": {"cpu": str(cpu), "memory": "256Mi"}}}


def _pools(*names: str) -> Obj:
    return {"matchExpressions": [{"key": "schedlab/pool", "operator": "In", "values": list(names)}]}


def _service(name: str, version: int) -> Obj:
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_pools("old", "new")]},
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": _pools("old")}],
    }
    spec = {"containers": [_container(f"{name}:{version}", 0.5)], "affinity": {"nodeAffinity": affinity}}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def _deployment(name: str, replicas: int) -> Obj:
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": _service(name, 1)}
    return _object("apps/v1", "Deployment", name, spec)


def _budget(name: str) -> Obj:
    spec = {"maxUnavailable": "50%", "selector": {"matchLabels": {"app": name}}}
    return _object("policy/v1", "PodDisruptionBudget", name, spec)


def _job(name: str, pods: int, cpu: float, seconds: float, pool: str = "batch") -> Obj:
    spec = {
        "containers": [_container("batch:1", cpu)],
        "restartPolicy": "Never",
        "nodeSelector": {"schedlab/pool": pool},
    }
    template = {"metadata": {"annotations": {DURATION: f"{seconds:.2f}s"}}, "spec": spec}
    return _object("batch/v1", "Job", name, {"parallelism": pods, "completions": pods, "template": template})


def _cron_job(schedule: str, job: Obj) -> Obj:
    spec = {"schedule": schedule, "jobTemplate": {"spec": job["spec"]}}
    return _object("batch/v1", "CronJob", job["metadata"]["name"], spec)


if __name__ == "__main__":
    found = list(measure(float(sys.argv[1]), *map(Path, sys.argv[2:3])))
    print(*found, sep="\n")
    sys.exit(not all(figure.holds for figure in found))
