"""Eleven months of KTH's SP2 under the slurm engine, against the log's reference figures."""

from collections.abc import Iterator

from loadtest.harness.baselines import in_pod_lives
from loadtest.harness.command import timed
from loadtest.harness.figure import Figure
from loadtest.scenarios import KTH_EASY, NO_TRACES, trace_overrides, traces_folder

LONG = True

_POLICIES = {"sched/backfill": (6_834.6, 92.69), "sched/builtin": (353_776.4, 6_814.97)}  # mean wait and slowdown


def measure() -> Iterator[Figure]:
    if not traces_folder():
        print(f"  skipped: {NO_TRACES}")
        return
    trace = [f"--set={each}" for each in trace_overrides(KTH_EASY)]
    for policy, references in _POLICIES.items():
        setting = f"schedulers.slurm.config.SchedulerType={policy}"
        run = timed("run", KTH_EASY, *trace, "--set", setting)
        yield in_pod_lives(
            f"the KTH log under {policy}, for each pod", run.cpu_seconds / run.output["pods"]["created"], at_most=2
        )
        yield Figure("  its memory", run.megabytes, "MB", at_most=1000)
        for name, reference in zip(("toStart", "boundedSlowdown"), references, strict=True):
            error = abs(run.output["workloads"]["kth"][name]["mean"] / reference - 1)
            yield Figure(f"  mean {name}, off the reference by", 100 * error, "%", at_most=1)
