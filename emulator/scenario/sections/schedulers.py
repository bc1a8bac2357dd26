"""The `concurrency:` and `schedulers:` sections."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.emulation.control_plane import EXEMPT_ENGINES, ControlPlane, RateLimit, with_client_connection
from apiserver.model.emulation.timings import Timings, read_times
from apiserver.model.input.fields import Field, InputError
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from emulator.scenario.names import is_name, read_name, refuse_repeats
from emulator.scenario.sections import elections
from emulator.scenario.sections.nodes import read_resources
from emulator.scenario.sections.outsiders import is_external, read_external
from emulator.scenario.source import Source
from emulator.spec.timeline import Manifest
from schedulers.concurrency import model_class, only_under, read_model, remedies
from schedulers.engine import ConfigSource
from schedulers.engines import engine_class, read_engine
from schedulers.extensions import FAILURES, describe
from schedulers.settings import ALLOCATORS, Concurrency, Offers, SchedulerSpec

MAX_REPLICAS = 256

_KUBE_CONFIGURATION = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
_KEYS = ("name", "engine", "replicas", "thinkTime", "config", "sharding", "nodeSelector", "conflicts", "commit")


def read_concurrency(section: Field, source: Source) -> Concurrency:
    section.only("model", "config", "conflicts", "commit", "offers", *remedies.KEYS)
    offers, default = section["offers"].only("allocator", "interval", "timeout", "minimum"), Offers()
    if not offers["timeout"].duration(default.timeout):
        offers["timeout"].fail("must be more than 0")
    name, reference = read_model(section["model"], source.folder)
    model = model_class(reference or name)
    with blaming_model(section["model"], name, "configure"):
        config = model.configure(section["config"], source.warn)
    concurrency = Concurrency(
        model=name,
        reference=reference,
        traits=model.traits,
        config=config,
        offers=Offers(
            offers["allocator"].choice(ALLOCATORS, default.allocator),
            offers["interval"].duration(default.interval),
            offers["timeout"].duration(default.timeout),
            read_resources(offers["minimum"]),
        ),
    )
    return _with_overridable_keys(concurrency, section)


def read_schedulers(
    section: Field, concurrency: Concurrency, control_plane: ControlPlane, timings: Timings, source: Source
) -> list[SchedulerSpec]:
    entries = section.entries()
    schedulers = [
        _read_scheduler(
            entry.only(*_KEYS, *elections.KEYS, *remedies.KEYS), concurrency, control_plane, timings, source
        )
        for entry in entries
    ]
    refuse_repeats(entries, [scheduler.name for scheduler in schedulers])
    return elections.with_elections(entries, schedulers, source)


def with_dumped_names(section: Field, manifests: Sequence[Manifest], replayed: Sequence[Request]) -> Field:
    """Add a scheduler to the default section for each other schedulerName that a dump or a recording has."""
    entries = section.entries()
    taken = {entry["name"].text(DEFAULT_SCHEDULER) for entry in entries}
    written = (*(request for _, request in manifests if request.restore), *replayed)
    asked = {name for request in written for name in _scheduler_names(request.body.get("spec"))}
    for wanted in sorted(asked - taken - {DEFAULT_SCHEDULER}):
        entry: Obj = {"name": wanted, "engine": "volcano" if wanted == "volcano" else "kube"}
        if not is_name(wanted):  # such as gke.io/optimize-utilization-scheduler
            name = re.sub("[^a-z0-9]+", "-", wanted.lower())[:50].strip("-") or "scheduler"
            entry["name"] = name if name not in taken | asked else f"{name}-{len(entries)}"
            entry["config"] = _KUBE_CONFIGURATION | {"profiles": [{"schedulerName": wanted}]}
        taken.add(entry["name"])
        entries.append(Field.of(entry, section.source))
    return Field(entries, section.source, section.line)


def _scheduler_names(spec: object) -> Iterator[str]:
    """Yield the schedulerName of a pod's spec, or of each template within any other spec."""
    if isinstance(spec, dict) and ("schedulerName" in spec or "containers" in spec):
        if isinstance(name := spec.get("schedulerName"), str) and name:
            yield name
    elif isinstance(spec, dict | list):
        for part in spec.values() if isinstance(spec, dict) else spec:
            yield from _scheduler_names(part)


def names_under(scheduler: SchedulerSpec) -> Sequence[str]:
    """Return the values of spec.schedulerName that the scheduler answers to."""
    return scheduler.scheduler_names


@contextmanager
def blaming_model(field: Field, model: str, method: str) -> Iterator[None]:
    """Turn an exception from a model's method into an InputError at `field`, which names the model."""
    try:
        yield
    except InputError:
        raise
    except FAILURES as error:
        field.fail(f"the model {model} failed in {method}: {describe(error)}")


def _with_overridable_keys(concurrency: Concurrency, field: Field) -> Concurrency:
    """Apply the keys that both the `concurrency` section and a scheduler's entry may have."""
    return replace(
        concurrency,
        conflicts=field["conflicts"].choice(("fine", "coarse"), concurrency.conflicts),
        commit=field["commit"].choice(("incremental", "all-or-nothing"), concurrency.commit),
        remedies=remedies.read_remedies(field, concurrency.remedies),
    )


def _read_scheduler(
    entry: Field, concurrency: Concurrency, control_plane: ControlPlane, timings: Timings, source: Source
) -> SchedulerSpec:
    if is_external(entry):
        return read_external(entry, concurrency, source)
    name, engine = read_name(entry["name"], DEFAULT_SCHEDULER), read_engine(entry["engine"], source.folder)
    sharded = entry["sharding"].choice(("hash", "none"), "hash") == "hash"
    if entry["nodeSelector"].given and not concurrency.traits.sliced:
        source.warn(entry["nodeSelector"], only_under(lambda traits: traits.sliced))
    config = engine_class(engine).configure(ConfigSource(name, entry["config"], source.folder, source.warn))
    return SchedulerSpec(
        name=name,
        engine=engine,
        config=config,
        replicas=entry["replicas"].integer(1, least=1, most=MAX_REPLICAS),
        think_time=read_times(entry["thinkTime"], timings.think_time),
        limit=_limit_of(entry, engine, control_plane, source),
        round_trip=timings.latency.request.mean,
        sharded=sharded,
        node_selector=entry["nodeSelector"].labels(),
        concurrency=_with_overridable_keys(concurrency, entry),
        scheduler_names=tuple(engine_class(engine).names_under(name, config)),
    )


def _limit_of(entry: Field, engine: str, control_plane: ControlPlane, source: Source) -> RateLimit | None:
    """Return the limit on each replica's requests. A user's own engine gets kube-scheduler's limit."""
    if engine in EXEMPT_ENGINES:
        return None
    if engine == "volcano":
        return control_plane.volcano_scheduler
    if engine != "kube" or not entry["config"].given:
        return control_plane.scheduler
    from schedulers.engines.kube.config.configuration import client_connection  # only kube runs need the engine

    connection = client_connection(ConfigSource("", entry["config"], source.folder, source.warn))
    return with_client_connection(control_plane.scheduler, connection)
