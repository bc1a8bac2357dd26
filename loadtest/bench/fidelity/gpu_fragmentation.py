"""Three policies on three of Alibaba's pod lists, against the results in the FGD paper's artifact."""

import os
import resource
from collections.abc import Iterator
from statistics import fmean

from loadtest.harness.command import timed
from loadtest.harness.figure import Figure
from loadtest.scenarios import NO_TRACES, traces_folder

LONG = True

SEEDS = int(os.environ.get("GPU_SEEDS", "3"))
# By policy: how many points its mean may be off.
TOLERANCES = {"GpuRandom": 1.5, "GpuBestFit": 1.0, "GpuFragmentation": 1.0}
# By pod list: the percentage of the GPUs that each of those policies allocates, as a mean of ten seeds.
REFERENCE = {
    "default": (87.47, 93.08, 95.39),
    "gpuspec33": (86.46, 93.09, 94.55),
    "multigpu20": (88.69, 93.93, 95.65),
}


def run(pod_list: str, plugin: str | None, seed: int) -> tuple[float, float]:
    """Return the percentage allocated and the CPU seconds of one run. Without a plugin, the default ones score."""
    folder, config = f"{traces_folder()}/alibaba-gpu-2023", "schedulers.0.config"
    overrides = (
        f"nodes=[{{trace: '{folder}/openb_node_list_gpu_node.csv'}}]",
        f"workloads.pods.trace={folder}/openb_pod_list_{pod_list}.csv",
        f"{config}.profiles.0.plugins.score.enabled.0.name={plugin}" if plugin else f"{config}=null",
        *("workloads.pods.as=Pod", "expect=null", f"seed={seed}"),
    )
    before = _cpu_seconds()
    result = timed("run", "gpu-fragmentation", *(f"--set={each}" for each in overrides)).output
    return 100 * result["gpus"]["allocated"], _cpu_seconds() - before


def measure() -> Iterator[Figure]:
    if not traces_folder():
        print(f"  skipped: {NO_TRACES}")
        return
    (_, usual), (_, fgd) = (run("default", plugin, 1) for plugin in (None, "GpuFragmentation"))
    yield Figure(f"FGD's {fgd:.1f} s of CPU over the default plugins' {usual:.1f} s", fgd / usual, at_most=3)
    for pod_list, references in REFERENCE.items():
        for (plugin, tolerance), reference in zip(TOLERANCES.items(), references, strict=True):
            mean = fmean(run(pod_list, plugin, seed)[0] for seed in range(1, SEEDS + 1))
            what = f"{pod_list}, {plugin}: {mean:.2f}% is off {reference}% by"
            yield Figure(what, abs(mean - reference), "points", at_most=tolerance)


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
