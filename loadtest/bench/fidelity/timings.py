"""The default latencies and think time, over those that the real programs' metrics give on a lightly loaded machine."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from apiserver.model.emulation.timings import MEASURED_TIMINGS, NO_LATENCY, ThinkTime, read_times
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from emulator import api
from emulator.experiments.forecasts.calibration import calibrate
from emulator.runtime.upstream.backend.run import METRICS
from loadtest.harness.figure import Figure

LONG = True

# A real control plane has cores to spare, so this load leaves most of two cores idle.
LIGHT_LOAD: Obj = {
    "duration": "30s",
    "nodes": [{"name": "n", "count": 100, "capacity": {"cpu": 8, "memory": "64Gi"}}],
    "workloads": [
        {"name": name, "as": kind, "arrivals": {"exponential": gap}, "duration": "2s", "requests": {"cpu": 1}}
        for name, kind, gap in (("pods", "Pod", "200ms"), ("jobs", "Job", "1s"))
    ],
}


def measure(runs: int = 3) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(1, runs + 1):
            api.run(LIGHT_LOAD, seed=seed, backend="upstream", live=api.LiveOptions(state_dir=Path(folder, str(seed))))
        calibration = calibrate(sorted(Path(folder).glob(f"*/{METRICS}/*.prom")))
    for finding in calibration.findings:
        print(f"  {finding.key}: {finding.value} ({finding.basis})")
    keys, (latency, think_time) = Field.of(calibration.keys(), "calibration"), MEASURED_TIMINGS
    measured = read_times(keys["latency"], NO_LATENCY)
    for name, default, found in (
        ("latency.request", latency.request, measured.request),
        ("latency.watch", latency.watch, measured.watch),
        ("thinkTime.task", think_time.task, read_times(keys["thinkTime"], ThinkTime()).task),
    ):
        yield Figure(f"{name}: the default's mean over the measured one", default.mean / found.mean)
