"""omega-day.yaml under five seeds, over the figures of the Omega authors' simulator. It takes 70 day-long runs."""

from collections.abc import Iterator
from statistics import fmean

from emulator.experiments.sweep.figures import figures_of
from loadtest.bench.speed.sweep import output_of
from loadtest.harness.figure import Figure
from loadtest.scenarios import OMEGA_DAY

LONG = True

# The authors' simulator leaves out the jobs that still wait at the end.
WAIT, FRACTION = "workloads.batch.wait.uncensoredMean", "schedulers.service.conflictFraction"
BUSYNESS = "schedulers.service.busyness"
THINK_TIMES = ("10s", "100s")

# By configuration and figure: the reference at each think time that it is known for.
REFERENCE: dict[str, dict[str, tuple[float, ...]]] = {
    "single-path": {WAIT: (22_000, 41_000)},
    "multi-path": {WAIT: (0.268, 49)},
    "two-level": {WAIT: (1.18, 19.9)},
    "fine incremental": {
        WAIT: (0.0026, 0.0026),
        FRACTION: (0.299, 1.18),
        BUSYNESS: (0.063,),
        "schedulers.batch.busyness": (0.030,),
    },
    "fine all-or-nothing": {FRACTION: (0.563, 3.18), BUSYNESS: (0.077,)},
    "coarse incremental": {FRACTION: (0.466, 5.3), BUSYNESS: (0.071,)},
    "coarse all-or-nothing": {FRACTION: (0.958, 17), BUSYNESS: (0.096,)},
}


def overrides_of(configuration: str, think: str) -> list[str]:
    service = f"schedulers.service.thinkTime.job={think}"
    match configuration.split():
        case ["single-path"]:
            return [service, "concurrency.model=monolithic", f"schedulers.batch.thinkTime.job={think}"]
        case ["multi-path"]:
            return [service, "concurrency.model=monolithic"]
        case [conflicts, commit]:
            return [service, f"concurrency.conflicts={conflicts}", f"concurrency.commit={commit}"]
    return [service, f"concurrency.model={configuration}", "concurrency.offers.allocator=paper"]


def measure(duration: str = "24h", seeds: int = 5) -> Iterator[Figure]:
    for column, think in enumerate(THINK_TIMES):
        for configuration, wanted in REFERENCE.items():
            sets = [f"--set={each}" for each in (*overrides_of(configuration, think), f"duration={duration}")]
            runs = output_of("sweep", OMEGA_DAY, "--seeds", seeds, *sets)
            for path, reference in ((path, known[column]) for path, known in wanted.items() if column < len(known)):
                mean = fmean(figures_of(run["result"])[path] or 0.0 for run in runs)
                what = f"{think}, {configuration}: {path.partition('.')[2]} {mean:.3g} over {reference:g}"
                yield Figure(what, mean / reference, at_least=0.8, at_most=1.2)
