"""Reads the lsf engine's `config`: the sections of lsb.params, lsb.queues and lsb.resources, or their keys."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import inf

from apiserver.model.input.fields import Field, InputError
from apiserver.model.values.duration import parse_duration
from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import (
    Hosts,
    Keys,
    logical_lines,
    text_of,
    warn_of_repeated_names,
    warn_of_repeats,
    warn_of_unknown,
    warn_of_unread,
)
from schedulers.engines.batch.limits import JOBS
from schedulers.engines.batch.plugins import read_plugins
from schedulers.engines.batch.session import CANCEL, REQUEUE, SUSPEND
from schedulers.engines.lsf.requirements import Requirement, parse_requirement

_SECTIONS = {"queue": "QUEUE_NAME", "limit": "NAME"}
_SHARE = re.compile(r"\[\s*([^\s,\[\]]+)\s*,\s*([0-9]{1,9})\s*\]")
_QUOTED_NUMBER = re.compile(r"""^(["'])([0-9.:]+)\1$""")
_PREEMPTION = re.compile(r"(PREEMPTIVE|PREEMPTABLE)\s*(?:\[([^\]]*)\])?", re.IGNORECASE)

Sections = dict[str, list[list[tuple[str, Field]]]]


@dataclass(frozen=True)
class Queue:
    """One Queue section of lsb.queues. Times are in seconds."""

    name: str
    priority: int = 1
    shares: dict[str, int] = field(default_factory=dict)  # by user; if empty, first come, first served
    requirement: Requirement = field(default_factory=Requirement)
    run_limit: float = inf
    reserve_for: float = 0.0
    backfills: bool = False
    preempts: tuple[str, ...] | None = None  # PREEMPTIVE's queues; if empty, all lower queues
    yields_to: tuple[str, ...] | None = None  # PREEMPTABLE's queues; if empty, all higher queues
    preempt_mode: str = SUSPEND


@dataclass(frozen=True)
class Limit:
    """One Limit section of lsb.resources, or a queue's QJOB_LIMIT or UJOB_LIMIT."""

    reason: str
    bounds: dict[str, int]
    users: tuple[str, ...] = ()  # if empty, all users
    queues: tuple[str, ...] = ()
    per_user: bool = False
    per_queue: bool = False


@dataclass(frozen=True)
class LsfSettings:
    """The whole configuration of the lsf engine."""

    interval: float
    queues: dict[str, Queue]  # if empty, every name is a plain queue
    default_queue: str
    limits: list[Limit]
    cpu_time_factor: float
    run_time_factor: float
    run_job_factor: float
    hist_hours: float
    plugins: tuple[str, ...]


def read_settings(source: ConfigSource) -> LsfSettings:
    sections: Sections = defaultdict(list)
    if isinstance(source.config.value, dict):
        _read_keys(source.config, sections)
    elif source.config.given:
        for file in source.config.entries() if isinstance(source.config.value, list) else [source.config]:
            _read_file(*text_of(file, source.folder)[:2], sections)
    keys = Keys((pair for section in sections.pop("parameters", ()) for pair in section), source.config)
    of_queues, of_limits = (
        [Keys(pairs, pairs[0][1]) for pairs in sections.pop(kind, ()) if pairs] for kind in _SECTIONS
    )
    unread, tick = [f"Begin {kind}" for kind in sections], keys["MBD_SLEEP_TIME"].integer(60, least=1)
    queues = {queue.name: queue for queue in (_read_queue(each, tick, unread) for each in of_queues)}
    named = [name for name in keys.words("DEFAULT_QUEUE") if name in queues or not queues]
    if keys["DEFAULT_QUEUE"].given and not named:
        keys["DEFAULT_QUEUE"].choice(queues)
    settings = LsfSettings(
        interval=keys["JOB_SCHEDULING_INTERVAL"].read(lambda value: parse_duration((f"{value} 0").split()[0]), 5.0),
        queues=queues,
        default_queue=named[0] if named else "normal" if "normal" in queues else next(iter(queues), "default"),
        limits=[*(limit for each in of_queues for limit in _limits_of_queue(each)), *map(_read_limit, of_limits)],
        cpu_time_factor=keys["CPU_TIME_FACTOR"].number(0.7),
        run_time_factor=keys["RUN_TIME_FACTOR"].number(0.7),
        run_job_factor=keys["RUN_JOB_FACTOR"].number(3.0),
        hist_hours=keys["HIST_HOURS"].number(5.0),
        plugins=read_plugins(keys["PLUGINS"], source.folder),
    )
    warn_of_unread(source, [*(key for each in (keys, *of_queues, *of_limits) for key in each.unread()), *unread])
    warn_of_repeats(source, (keys, *of_queues, *of_limits))
    warn_of_repeated_names(source, (each["QUEUE_NAME"] for each in of_queues))
    _warn_of_idle_words(source, of_queues)
    for each in of_limits:
        if not _read_limit(each).bounds:
            source.warn(each.section, "this limit has no effect without SLOTS, MEM or JOBS")
    if queues:  # without queues, every name is accepted
        _warn_of_unknown_queues(source, keys, of_queues, of_limits, queues)
    return settings


def _warn_of_idle_words(source: ConfigSource, of_queues: list[Keys]) -> None:
    for keys in of_queues:
        rest = re.sub(r"(?i)USER_SHARES|[\[\]]", " ", _SHARE.sub(" ", keys["FAIRSHARE"].text("")))
        if rest.replace(",", " ").strip():
            source.warn(keys["FAIRSHARE"], f"{' '.join(rest.split())!r} is not [user, shares], and has no effect")
        rest = _PREEMPTION.sub(" ", keys["PREEMPTION"].text("")).replace(",", " ")
        warn_of_unknown(source, keys["PREEMPTION"], rest.split(), ("PREEMPTIVE", "PREEMPTABLE"), "a role")
        causes = keys.words("TERMINATE_WHEN")
        warn_of_unknown(source, keys["TERMINATE_WHEN"], causes, ("PREEMPT",), "a cause that is emulated")


def _warn_of_unknown_queues(
    source: ConfigSource, keys: Keys, of_queues: list[Keys], of_limits: list[Keys], queues: dict[str, Queue]
) -> None:
    named = [(keys["DEFAULT_QUEUE"], keys.words("DEFAULT_QUEUE"))]
    for each in of_queues:
        named += [(each["PREEMPTION"], list(names)) for names in _roles(each).values()]
    for each in of_limits:
        named += [(each[key], [name for name in each.words(key) if name != "all"]) for key in ("QUEUES", "PER_QUEUE")]
    for given, names in named:
        warn_of_unknown(source, given, names, queues, "a queue")


def _read_keys(config: Field, sections: Sections) -> None:
    for key, given in config.items():
        kind = key.lower().removesuffix("s")
        if kind not in _SECTIONS:
            sections["parameters"].append(list(given.items()) if kind == "parameter" else [(key, given)])
        elif isinstance(given.value, dict):
            for name, entry in given.items():
                sections[kind].append([(_SECTIONS[kind], replace(entry, value=name)), *entry.items()])
        else:
            for entry in given.entries():
                sections[kind].append([(_SECTIONS[kind] if k == "name" else k, v) for k, v in entry.items()])


def _read_file(text: str, name: str, sections: Sections) -> None:
    kind = ""
    for number, line in logical_lines(text):
        first, *rest = line.lower().split()
        key, equals, value = (part.strip() for part in line.partition("="))
        if first == "begin" and rest and not kind:
            sections[kind := rest[0]].append([])
        elif first == "end" and kind:
            kind = ""
        elif kind and equals:
            sections[kind][-1].append((key, Field(_QUOTED_NUMBER.sub(r"\2", value) or None, name, number, key)))
        elif not kind or kind in ("parameters", *_SECTIONS):
            raise InputError(f"{name}:{number}: expected {'KEY = VALUE or End' if kind else 'Begin and a section'}")
    if kind:
        raise InputError(f"{name}: the last {kind} section has no End. Add an End line to close it")


def _read_queue(keys: Keys, tick: int, unread: list[str]) -> Queue:
    requirement, ignored = keys["RES_REQ"].read(lambda value: parse_requirement(str(value)), parse_requirement(""))
    unread += ignored
    shares = {user: int(count) for user, count in _SHARE.findall(keys["FAIRSHARE"].text(""))}
    if keys["FAIRSHARE"].given and not shares:
        keys["FAIRSHARE"].fail("expected USER_SHARES[[user, shares] [default, shares]]")
    roles = _roles(keys)
    if keys["PREEMPTION"].given and not roles:
        keys["PREEMPTION"].fail("expected PREEMPTIVE or PREEMPTABLE, each with or without [queues]")
    kills = "PREEMPT" in keys.words("TERMINATE_WHEN")
    return Queue(
        name=keys["QUEUE_NAME"].text(),
        priority=keys["PRIORITY"].integer(1),
        shares=shares,
        requirement=replace(requirement, hosts=Hosts.read(keys["HOSTS"])),
        run_limit=keys["RUNLIMIT"].read(_run_limit, inf),
        reserve_for=keys["SLOT_RESERVE"].read(_reserve_time, 0) * tick,
        backfills=keys.flag("BACKFILL"),
        preempts=roles.get("PREEMPTIVE"),
        yields_to=roles.get("PREEMPTABLE"),
        preempt_mode=CANCEL if kills else REQUEUE if "brequeue" in keys["JOB_CONTROLS"].text("") else SUSPEND,
    )


def _roles(keys: Keys) -> dict[str, tuple[str, ...]]:
    return {
        role.upper(): tuple(name.partition("+")[0] for name in names.split())
        for role, names in _PREEMPTION.findall(keys["PREEMPTION"].text(""))
    }


def _run_limit(value: object) -> float:
    if not (match := re.fullmatch(r"(?:([0-9]{1,6}):)?([0-9]{1,7})", str(value))):
        raise ValueError(f"{value!r} is not a single limit. Write MINUTES or HOURS:MINUTES")
    return int(match[1] or 0) * 3600.0 + int(match[2]) * 60 or inf


def _reserve_time(value: object) -> int:
    if not (match := re.fullmatch(r"MAX_RESERVE_TIME\s*\[\s*([0-9]{1,9})\s*\]", str(value))):
        raise ValueError(f"{value!r} is not MAX_RESERVE_TIME[n]")
    return int(match[1])


def _limits_of_queue(keys: Keys) -> list[Limit]:
    reasons = {
        "QJOB_LIMIT": "The queue has reached its job slot limit",
        "UJOB_LIMIT": "User has reached the per-user job slot limit of the queue",
    }
    return [
        Limit(reason, {"cpu": keys[key].integer() * 1000}, (), (keys["QUEUE_NAME"].text(),), key == "UJOB_LIMIT")
        for key, reason in reasons.items()
        if keys[key].given
    ]


def _read_limit(keys: Keys) -> Limit:
    def names(*choices: str) -> tuple[str, ...]:
        words = tuple(word for key in choices for word in keys.words(key))
        if any(word.startswith("~") for word in words):
            keys.section.fail("a limit cannot exclude names with ~ here. List those that it covers")
        return () if "all" in words else words

    units = (("SLOTS", "cpu", 1000), ("MEM", "memory", 2**20), ("JOBS", JOBS, 1))
    return Limit(
        reason=f"Resource limit {keys['NAME'].text('NONAME')} has been reached",
        bounds={resource: keys[key].integer() * unit for key, resource, unit in units if keys[key].given},
        users=names("USERS", "PER_USER"),
        queues=names("QUEUES", "PER_QUEUE"),
        per_user=keys["PER_USER"].given,
        per_queue=keys["PER_QUEUE"].given,
    )
