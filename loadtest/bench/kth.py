"""Eleven months of KTH's SP2 under the slurm engine, against the log's reference figures."""

from collections.abc import Iterator

from loadtest.bench.command import SHARED, timed
from loadtest.bench.figure import Figure

LONG = True

_POLICIES = {"sched/backfill": (6_834.6, 92.69), "sched/builtin": (353_776.4, 6_814.97)}  # mean wait and slowdown


def measure() -> Iterator[Figure]:
    if not SHARED.exists():
        print("  skipped: it needs ../shared")
        return
    for policy, references in _POLICIES.items():
        setting = f"schedulers.slurm.config.SchedulerType={policy}"
        run = timed("run", SHARED / "scenarios/kth-easy.yaml", "--set", setting)
        yield Figure(f"the KTH log under {policy}", run.seconds, "s", at_most=120)
        yield Figure("  its memory", run.megabytes, "MB", at_most=1000)
        for name, reference in zip(("toStart", "boundedSlowdown"), references, strict=True):
            error = abs(run.output["workloads"]["kth"][name]["mean"] / reference - 1)
            yield Figure(f"  mean {name}, off the reference by", 100 * error, "%", at_most=1)
