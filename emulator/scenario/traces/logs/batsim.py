"""Reads Batsim's JSON workloads, with the names that its versions 4 and 5 give to the types of profile."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from apiserver.model.input.fields import Field, InputError, parse_number, suggestion
from apiserver.model.values.duration import MAX_SECONDS
from apiserver.model.values.quantity import parse_quantity
from emulator.scenario.traces.logs.log import MAX_TASKS, ONE_CPU, Log, template
from emulator.spec.trace import TraceJob

_TYPES = {
    "delay": "DelayProfile",
    "composed": "SequentialCompositionProfile",
    "parallel": "ParallelTaskProfile",
    "parallel_homogeneous": "ParallelTaskHomogeneousProfile",
    "parallel_homogeneous_total": "ParallelTaskHomogeneousProfile",
    "parallel_homogeneous_pfs": "ParallelTaskOnStorageHomogeneousProfile",
    "data_staging": "ParallelTaskDataStagingBetweenStoragesProfile",
}
_TAGS = ("user", "queue", "account", "qos")
_READ = ("id", "subtime", "res", "profile", "walltime", "extra_data", *_TAGS)
_DEEPEST_SEQUENCE = 50
_CUT = "would run past their walltime", "Each ends there, as in Batsim"
_FAILS = "have a profile whose `ret` is not 0", "Each runs for its time, and counts as succeeded"


class Platform(NamedTuple):
    """The speeds that turn a profile's work into time. 0 means that the workload does not give one."""

    flops: float = 0.0  # of each host, a second
    bandwidth: float = 0.0  # bytes a second that each host can send, and receive


def read_platform(field: Field) -> Platform:
    field.only(*Platform._fields)
    return Platform(
        *(field[key].read(lambda value: parse_number(float(parse_quantity(value))), 0.0) for key in Platform._fields)
    )


def is_batsim(text: str) -> bool:
    return text[:4096].lstrip().startswith("{")


def read_batsim(text: str, log: Log, platform: Platform) -> None:
    try:
        document = Field.of(json.loads(text), str(log.path))
    except json.JSONDecodeError as error:
        raise InputError(f"{log.path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{log.path}: is nested too deeply, or has a number that is too long") from None
    if not (document["jobs"].given and document["profiles"].given):
        document.fail("a trace in JSON is a Batsim workload, which has `jobs` and `profiles`")
    profiles, unread, log.place = _Profiles(document["profiles"], platform), dict[str, None](), "job"
    for number, job in enumerate(document["jobs"].entries(), 1):
        hosts, submit = job["res"].integer(most=MAX_TASKS), job["subtime"].duration()
        limit = 0.0 if job["walltime"].value == -1 else job["walltime"].duration(0.0)
        extra = _extra_data(job["extra_data"]) | job.plain()
        unread |= dict.fromkeys(key for key in extra if key not in _READ)
        if not hosts or not (seconds := profiles.seconds(job["profile"], hosts)):
            log.leave_out("noProcessors" if not hosts else "unknownProfile" if seconds is None else "noRunTime", number)
            continue
        if 0 < limit < seconds:
            log.remark(_CUT, number)
        elif seconds > MAX_SECONDS:
            job["profile"].fail("runs for longer than the limit of 100 years")
        elif document["profiles"][job["profile"].text()]["ret"].value:
            log.remark(_FAILS, number)
        pod = template(limit, *(str(extra.get(tag, "")) for tag in _TAGS))
        log.jobs.append(
            TraceJob(log.numbered(job["id"].text()), submit, min(seconds, limit or seconds), ONE_CPU, hosts, pod)
        )
    log.warn_of_unread(unread, kind="fields of jobs")


def _extra_data(field: Field) -> dict[str, Any]:
    """Return the fields in `extra_data`, which is an object or an object's text. Other data counts as one field."""
    data = field.plain()
    with suppress(TypeError, ValueError, RecursionError):
        data = json.loads(data)
    return data if isinstance(data, dict) else {"extra_data (text)": data} if data else {}


class _Profiles:
    """Works out how long each profile runs on hosts that it has to itself."""

    def __init__(self, profiles: Field, platform: Platform) -> None:
        self._profiles, self._platform = profiles, platform
        self._known: dict[tuple[str, int], float | None] = {}

    def seconds(self, named: Field, hosts: int, depth: int = 0) -> float | None:
        """Return the run time, or None for a type whose time only a simulation of the application gives."""
        if (key := (named.text(), hosts)) not in self._known:
            if not (profile := self._profiles[named.text()]).given:
                named.fail(f"there is no profile {key[0]!r}. {suggestion(key[0], list(self._profiles.value)[:20])}")
            if depth > _DEEPEST_SEQUENCE:
                named.fail(f"sequences are nested more than {_DEEPEST_SEQUENCE} deep. Does one contain itself?")
            self._known[key] = self._seconds_of(profile, hosts, depth)
        return self._known[key]

    def _seconds_of(self, profile: Field, hosts: int, depth: int) -> float | None:
        kind = profile["type"].text()
        is_spread = kind.endswith("_total") or profile["generation_strategy"].value == "DefinedAmountsSpreadUniformly"
        share = 1 / hosts if is_spread else 1
        match _TYPES.get(kind, kind):
            case "DelayProfile":
                return profile["delay"].duration()
            case "SequentialCompositionProfile":
                parts = [self.seconds(named, hosts, depth + 1) for named in profile["seq"].required().entries()]
                return None if None in parts else sum(filter(None, parts)) * profile["repeat"].integer(1, least=1)
            case "ParallelTaskProfile":
                work, sent = _numbers(profile["cpu"], hosts), _numbers(profile["com"], hosts**2)
                return self._task(profile, max(work, default=0), _busiest_link(sent, hosts) if sent else 0)
            case "ParallelTaskHomogeneousProfile":
                peers = min(hosts - 1, share) if is_spread else hosts - 1
                return self._task(profile, profile["cpu"].number() * share, profile["com"].number() * peers)
            case "ParallelTaskOnStorageHomogeneousProfile":  # the storage's own link carries the bytes of all hosts
                moved = max(profile["bytes_to_read"].number(0.0), profile["bytes_to_write"].number(0.0))
                return self._task(profile, 0, moved * share * hosts)
            case "ParallelTaskDataStagingBetweenStoragesProfile":
                return self._task(profile, 0, profile["nb_bytes"].number())
        return None

    def _task(self, profile: Field, flops: float, sent: float) -> float:
        """Return the time of a parallel task, all of whose parts advance at the pace of the slowest."""
        needs = list(zip((flops, sent), self._platform, strict=True))
        if any(amount and not speed for amount, speed in needs):
            way_out = "Give the workload the hosts' speeds, as in `platform: {flops: 1G, bandwidth: 125M}`"
            profile.fail(f"has an amount of work, and no run time. {way_out}")
        return max(amount and amount / speed for amount, speed in needs)


def _numbers(field: Field, count: int) -> list[float]:
    if len(numbers := [each.number() for each in field.entries()]) not in (0, count):
        field.fail(f"has {len(numbers):,} values, but the `res` of a job with this profile needs {count:,}")
    return numbers


def _busiest_link(matrix: list[float], hosts: int) -> float:
    """Return the most bytes that one host sends to the others, or receives from them."""
    return max(
        max(sum(matrix[host * hosts : (host + 1) * hosts]), sum(matrix[host::hosts])) - matrix[host * hosts + host]
        for host in range(hosts)
    )
