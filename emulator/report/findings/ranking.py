"""What results say, in plain words."""

from collections.abc import Iterator, Mapping

from emulator.measure.figure import Headline
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.headlines import replicas_run, runs_fewer_replicas
from emulator.measure.meters.jobs import NO_WORKLOAD
from emulator.measure.styles import percent, seconds
from emulator.report.bottleneck import bottleneck_of
from emulator.spec.figures import Workload
from emulator.spec.result import Result

SATURATED = 0.85  # of a scheduler's time

_MAX_NAMED = 5
_CLASHES = {
    "atCommit": "at commit, where the scheduler tried again",
    "atKubelet": "at the kubelet, where the pod failed",
    "unnoticed": "unnoticed, where a pod ran against an anti-affinity or spread rule",
}


def findings(results: Mapping[str, Result]) -> list[Finding]:
    return [Finding(text, PodSelection(), run=next(iter(results))) for text in _texts(results)]


def _texts(results: Mapping[str, Result]) -> list[str]:
    if len(results) == 1:
        (only,) = results.values()
        clauses = (*_starts(only), _conflicts(only) or _no_clash(only), *_remarks(only))
        return [*filter(None, [bottleneck_of(only)]), *map(_sentence, clauses)]
    found = [f"Under {name}: {said}" for name, result in results.items() if (said := bottleneck_of(result))]
    found += _ranking(results)
    if calm := [name for name, result in results.items() if not _conflicts(result)]:
        found.append(f"No placement clashed under {_listed(calm)}.")
    found += [f"Under {name}, {clashes}." for name, result in results.items() if (clashes := _conflicts(result))]
    found += [f"Under {name}, {remark}." for name, result in results.items() for remark in _remarks(result)]
    return [*found, "Each of these is one run with one seed. Before trusting a small difference, use --seeds."]


def _started(workload: Workload) -> int:
    return workload["jobs"] - workload["neverStarted"]


def _starts(result: Result) -> Iterator[str]:
    for name, workload in list(result["workloads"].items())[:_MAX_NAMED]:
        count, started = workload["jobs"], _started(workload)
        median, p99, longest = (Headline.of(workload["toStart"], statistic) for statistic in ("p50", "p99", "max"))
        if not count:
            yield f"no {_jobs_of(name, 'job')} was submitted"
        elif count == 1:
            yield f"the only {_jobs_of(name, 'job')} {f'started after {longest}' if started else 'did not start'}"
        elif started == count:
            yield f"of {count:,} {_jobs_of(name)}, {started:,} started: half within {median}, 99% within {p99}"
        elif started:
            times = f"the median time to start is {median}, and the 99th percentile {p99}"
            yield f"of {count:,} {_jobs_of(name)}, {started:,} started: {times}"
        else:
            yield f"of {count:,} {_jobs_of(name)}, none started"


def _jobs_of(workload: str, noun: str = "jobs") -> str:
    return f"{noun} from manifests or the API" if workload == NO_WORKLOAD else f"{workload} {noun}"


def _ranking(results: Mapping[str, Result]) -> Iterator[str]:
    names = dict.fromkeys(name for result in results.values() for name in result["workloads"])
    for name in list(names)[:_MAX_NAMED]:
        runs = {run: result["workloads"][name] for run, result in results.items() if name in result["workloads"]}
        shares = {run: _started(workload) / workload["jobs"] for run, workload in runs.items() if workload["jobs"]}
        if len(shares) < 2:
            continue
        most, least = max(shares.values()), min(shares.values())
        if most == least:
            yield f"Every run started {percent(most)} of the {_jobs_of(name)}."
        else:
            best, worst = (_listed([run for run in shares if shares[run] == share]) for share in (most, least))
            jobs = _jobs_of(name)
            yield f"{best} started the most {jobs} ({percent(most)}), and {worst} the fewest ({percent(least)})."
        medians = {run: Headline.of(runs[run]["toStart"], "p50") for run in shares if most}
        if len({str(median) for median in medians.values()}) > 1:
            yield f"The median time to start of {_jobs_of(name)}{_ranked(medians)}"


def _ranked(figures: dict[str, Headline]) -> str:
    """Return the runs from lowest to highest. A lower bound may hide a far higher value, so it is never named best."""
    known = {run: each for run, each in figures.items() if each.value is not None}
    in_order = sorted(known, key=lambda run: known[run].value or 0.0)
    if in_order and known[in_order[0]].is_lower_bound:
        listed = ", ".join(f"{run} {each}" for run, each in known.items())
        return f": {listed}. The lowest is only a lower bound, so none is known to be best. A `cooldown` would tell."
    return f": {', '.join(f'{run} {known[run]}' for run in in_order)}."


def _conflicts(result: Result) -> str:
    conflicts = result.conflicts
    parts = [f"{conflicts[kind]:,} {where}" for kind, where in _CLASHES.items() if conflicts[kind]]
    return (
        f"{percent(conflicts['rate'])} of {conflicts['attempts']:,} placements clashed: {'; '.join(parts)}"
        if parts
        else ""
    )


def _no_clash(result: Result) -> str:
    attempts = result["conflicts"]["attempts"]
    if attempts == 1:
        return "the only placement did not clash"
    return f"none of {attempts:,} placements clashed" if attempts else "no pod has been placed"


def _remarks(result: Result) -> Iterator[str]:
    if runs_fewer_replicas(result):
        yield f"only {replicas_run(result)} replicas ran, as there is one turn to take"
    for name, scheduler in result["schedulers"].items():
        if (scheduler["busyness"] or 0) >= SATURATED:
            yield f"the scheduler {name} was busy {percent(scheduler['busyness'])} of the time, so jobs queued for it"
    for resource, requested in result["utilization"].items():
        used = result["usage"].get(resource)
        if requested and used is not None and requested > 0.5 and used < requested / 2:
            yield f"pods requested {percent(requested)} of the {resource}, and used {percent(used)}"
    for fault in [fault for fault in result.get("faults", ()) if not fault["refused"]][:_MAX_NAMED]:
        took = fault["timeToRecover"]
        outcome = "the cluster had not recovered by the end" if took is None else f"recovery took {seconds(took)}"
        yield f"after {fault['verb']} {fault['target']} at {seconds(fault['start'])}, {outcome}"
    yield from (note[0].lower() + note[1:].removesuffix(".") for note in result["notes"])
    if result["incomplete"]:
        yield "part of the run was not recorded, so the figures are incomplete"
    yield from (f"a check failed, {text}" for text in result.broken[:_MAX_NAMED])


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
