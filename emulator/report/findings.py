"""What results say, in plain words."""

from collections.abc import Iterator, Mapping

from apiserver.model.objects import Obj
from emulator.measure.headlines import percent, seconds
from emulator.measure.jobs import NO_WORKLOAD
from emulator.measure.result import Result

SATURATED = 0.85  # of a scheduler's time

_NEARLY_ALL = 0.95
_MAX_NAMED = 5
_CLASHES = {
    "atCommit": "at commit, where the scheduler tried again",
    "atKubelet": "at the kubelet, where the pod failed",
    "unnoticed": "unnoticed, where a pod ran against an anti-affinity or spread rule",
}


def findings(results: Mapping[str, Result]) -> list[str]:
    if len(results) == 1:
        (only,) = results.values()
        return [_sentence(each) for each in (*_starts(only), _conflicts(only) or _no_clash(only), *_remarks(only))]
    found = list(_ranking(results))
    if calm := [name for name, result in results.items() if not _conflicts(result)]:
        found.append(f"No placement clashed under {_listed(calm)}.")
    found += [f"Under {name}, {clashes}." for name, result in results.items() if (clashes := _conflicts(result))]
    found += [f"Under {name}, {remark}." for name, result in results.items() for remark in _remarks(result)]
    return [*found, "Each of these is one run with one seed. Before trusting a small difference, use --seeds."]


def _started(workload: Obj) -> int:
    return int(workload["jobs"] - workload["neverStarted"])


def _starts(result: Result) -> Iterator[str]:
    for name, workload in list(result["workloads"].items())[:_MAX_NAMED]:
        count, started, times = workload["jobs"], _started(workload), workload["toStart"]
        if not count:
            yield f"no {_jobs_of(name, 'job')} was submitted"
        elif count == 1:
            outcome = f"started after {seconds(times['max'])}" if started else "did not start"
            yield f"the only {_jobs_of(name, 'job')} {outcome}"
        elif started > 1:
            spread = f"half within {seconds(times['p50'])}, 99% within {seconds(times['p99'])}"
            yield f"of {count:,} {_jobs_of(name)}, {started:,} started: {spread}"
        else:
            outcome = f"one started, after {seconds(times['max'])}" if started else "none started"
            yield f"of {count:,} {_jobs_of(name)}, {outcome}"


def _jobs_of(workload: str, noun: str = "jobs") -> str:
    return f"{noun} from manifests or the API" if workload == NO_WORKLOAD else f"{workload} {noun}"


def _ranking(results: Mapping[str, Result]) -> Iterator[str]:
    """Time to start is compared only among those that started nearly as many jobs as the best."""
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
        medians = {run: runs[run]["toStart"]["p50"] for run in shares if shares[run] >= most * _NEARLY_ALL > 0}
        if len({seconds(median) for median in medians.values()}) > 1:
            ranked = ", ".join(f"{run} {seconds(medians[run])}" for run in sorted(medians, key=medians.__getitem__))
            among = "" if len(medians) == len(shares) else ", where nearly as many started as under the best"
            yield f"The median time to start of {_jobs_of(name)}{among}: {ranked}."


def _conflicts(result: Result) -> str:
    conflicts = result["conflicts"]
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
