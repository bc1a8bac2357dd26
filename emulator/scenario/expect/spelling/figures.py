"""Checks a path into the result against the figures of a run in which nothing has happened yet."""

from typing import Any

from apiserver.model.core.pod import WORKLOAD
from apiserver.model.objects import Obj
from apiserver.model.samples import Draining
from apiserver.registry.read.watch_cache import WatchCache
from emulator.measure.meter import Meters
from emulator.measure.meters.availability.meter import WORKLOAD_KINDS
from emulator.measure.meters.availability.replicas import ReplicaHistory
from emulator.measure.meters.jobs import NO_WORKLOAD
from emulator.measure.recorder import Recorder
from emulator.scenario.expect.spelling import values
from emulator.scenario.expect.spelling.words import ScenarioWords, require
from emulator.spec.plan import Plan
from schedulers.concurrency import MODELS

_ANY = "*"
_OUTCOMES = ("finished", "failed", "blocked", "unfinished")
_WORDS = {"model": tuple(MODELS), "clock": ("virtual", "real"), "endedBy": ("idle", "duration", "signal")}


def blank_figures(meters: Meters) -> Obj:
    """Return the figures of an empty run, with one workload, one scheduler and one drain that stand for all."""
    plan = Plan(workloads=[_ANY], replicas={_ANY: [_ANY]}, files=False)
    recorder = Recorder(plan, WatchCache(), meters)
    recorder.record(Draining(0, _ANY, "drain", _ANY, failure=""))
    figures = recorder.figures(1.0)
    figures["availability"]["workloads"][_ANY] = ReplicaHistory(plan).entry(1.0)
    return figures


def check_result_path(steps: list[str], literal: object, blank: Obj, words: ScenarioWords) -> None:
    """Raise ValueError for a path that no result has. Parts that only a run fills in, such as `faults`, are skipped."""
    path = ".".join(steps)
    if path in _WORDS and isinstance(literal, str):
        own = [words.scenario.concurrency.model] * (path == "model")  # the scenario may name a user's model
        return require(literal, f"a value of {path}", list(dict.fromkeys([*_WORDS[path], *own])))
    if (steps[0], steps[-1]) == ("drains", "outcome") and isinstance(literal, str):
        return require(literal, "an outcome", _OUTCOMES)
    found: Any = blank
    for depth, step in enumerate(steps):
        parent = ".".join(steps[:depth])
        if isinstance(found, list) and found and isinstance(found[0], dict):
            found = found[0]
        elif isinstance(found, int | float):
            raise ValueError(f"{parent} is a single figure, so there is no {step!r} in it")
        elif not isinstance(found, dict) or not found or (depth == 0 and step not in found):
            return None
        elif _ANY in found:
            _check_key(parent, step, words)
            found = found[_ANY]
        elif step not in found and "cpu" in found and step in (*words.keys, "memory"):  # figures by resource
            return None
        else:
            require(step, f"in {parent}", list(found))
            found = found[step]
    if isinstance(found, dict) and literal is not None:
        raise ValueError(f"{path} is not a single figure. It has {', '.join(found) or 'figures'} in it")
    if path not in _WORDS and not isinstance(found, str | list | bool) and steps[-1] != "name":
        values.check_number(literal, path)
    return None


def _check_key(parent: str, name: str, words: ScenarioWords) -> None:
    if parent == "availability.workloads":
        _check_workload(name, words)
    elif parent not in ("workloads", "lostWork"):
        values.check_scheduler(name, words, by_replica=True)
    elif name not in (own := [workload.name for workload in words.scenario.workloads] + [NO_WORKLOAD]):
        words.require_name(name, "a workload", [*own, *sorted(words.under(WORKLOAD))])


def _check_workload(key: str, words: ScenarioWords) -> None:
    kind, *rest = key.split("/")
    if len(rest) not in (1, 2) or rest[:-1] == ["default"]:
        raise ValueError(f"{key!r} is not KIND/NAME or, outside the namespace default, KIND/NAMESPACE/NAME")
    require(kind, "a kind of workload", [each.lower() for each in WORKLOAD_KINDS.values()])
    words.check_name(rest[-1], "a workload of this scenario", words.object_names)
