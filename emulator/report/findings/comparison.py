"""The findings of several runs side by side: how the runs differ, and what happened in each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from emulator.measure.figure import Headline
from emulator.measure.finding import Finding
from emulator.measure.styles import percent
from emulator.measure.wording import listed, paragraph
from emulator.report.findings.workloads import jobs_of, of_workload, started
from emulator.spec.figures import Workload
from emulator.spec.result import Result

_MOST_PINNED_RUNS = 8
_ONE_SEED = "Each of these is one run with one seed. Before trusting a small difference, use --seeds."


def compared(by_run: Mapping[str, list[Finding]], results: Mapping[str, Result]) -> list[Finding]:
    """Return the findings of all runs, with each said once. Each run's worst stays in view."""
    alike: dict[str, list[Finding]] = defaultdict(list)
    for own in by_run.values():
        for place, each in enumerate(own):
            is_worst = place == 0 and len(by_run) <= _MOST_PINNED_RUNS
            alike[each.text].append(replace(each, is_pinned=each.is_pinned or is_worst))
    found = [_under(same, len(by_run)) for same in alike.values()]
    worst = max((each.harm for each in found), default=0.0)
    names = dict.fromkeys(name for result in results.values() for name in result["workloads"])
    # A difference between runs comes of what happened in them, so it never outranks the worst of that.
    differences = [replace(each, harm=min(each.harm, worst)) for name in names for each in _rankings(name, results)]
    pinned, others = ([each for each in found if each.is_pinned == is_pinned] for is_pinned in (True, False))
    leading = [each for each in others if each.harm == worst > 0]
    rest = [each for each in others if not each.harm == worst > 0]
    return [*pinned, *leading, *differences, *rest, Finding(_ONE_SEED, is_pinned=True)]


def _under(same: list[Finding], runs: int) -> Finding:
    names = list(dict.fromkeys(each.run for each in same))
    where = "In every run" if len(names) == runs else f"Under {listed(names, runs)}"
    worst = max(same, key=lambda each: each.harm)
    return replace(worst, text=f"{where}: {worst.text}", is_pinned=any(each.is_pinned for each in same))


def _rankings(name: str, results: Mapping[str, Result]) -> Iterator[Finding]:
    """Rank the runs on one workload. The harm is the time that its jobs waited longer in the worst run."""
    runs: dict[str, Workload] = {
        run: own for run, result in results.items() if (own := result["workloads"].get(name)) and own["jobs"]
    }
    if len(runs) < 2:
        return
    shares = {run: started(workload) / workload["jobs"] for run, workload in runs.items()}
    most, least, jobs = max(shares.values()), min(shares.values()), jobs_of(name)
    if most == least:
        said = [f"Every run started {percent(most)} of the {jobs}."]
    else:
        best, worst = (listed([run for run in shares if shares[run] == share]) for share in (most, least))
        said = [f"{best} started the most {jobs} ({percent(most)}), and {worst} the fewest ({percent(least)})."]
    medians = {run: Headline.of(workload["toStart"], "p50") for run, workload in runs.items() if most}
    if len({str(median) for median in medians.values()}) > 1:
        said.append(f"The median time to start of {jobs}{_ranked(medians)}")
    means = {run: workload["toStart"]["mean"] or 0.0 for run, workload in runs.items()}
    slowest = max(means, key=means.__getitem__)
    harm = (means[slowest] - min(means.values())) * runs[slowest]["jobs"]
    yield Finding(paragraph(*said), of_workload(name), harm, slowest)


def _ranked(figures: dict[str, Headline]) -> str:
    """Return the runs from lowest to highest. A lower bound may hide a far higher value, so it is never named best."""
    known = {run: each for run, each in figures.items() if each.value is not None}
    in_order = sorted(known, key=lambda run: known[run].value or 0.0)
    if in_order and known[in_order[0]].is_lower_bound:
        all_runs = ", ".join(f"{run} {each}" for run, each in known.items())
        return f": {all_runs}. The lowest is only a lower bound, so none is known to be best. A `cooldown` would tell."
    return f": {', '.join(f'{run} {known[run]}' for run in in_order)}."
