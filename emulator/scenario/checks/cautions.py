"""Warnings about settings that are valid, but have no effect given the rest of the scenario."""

from apiserver.model.core.node import Node
from apiserver.model.emulation.timings import Latency
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.input.yaml_scalars import Numeral
from apiserver.model.objects import EMPTY
from emulator.scenario.sections.outsiders import EXTERNAL
from emulator.scenario.sections.schedulers import blaming_model, names_under
from emulator.scenario.source import Source
from emulator.spec.workload import Workload
from schedulers.concurrency import model_class, only_under, remedies
from schedulers.engines import engine_class
from schedulers.engines.batch.engine import BatchEngine
from schedulers.engines.batch.jobs import EXCLUSIVE, LICENSES, NODES
from schedulers.engines.omega.settings import OmegaSettings
from schedulers.model import Setup
from schedulers.process.deployment import replicas_of
from schedulers.settings import Concurrency, SchedulerSpec


def warn_of_idle_settings(document: Field, schedulers: list[SchedulerSpec], nodes: list[Node], source: Source) -> None:
    entries = document["schedulers"].entries()
    for section, readers in [
        (document["concurrency"], schedulers),
        *zip(entries, ([s] for s in schedulers), strict=True),
    ]:
        for key in (key for key in remedies.KEYS if section[key].given):
            warnings = [_idle_remedy_warning(key, scheduler) for scheduler in readers]
            if warnings and warnings[0] and all(warnings):
                source.warn(section[key], warnings[0])
    _warn_of_gangs(document["workloads"].entries(), schedulers, source)
    may_grow = bool(source.node_groups)
    for entry, scheduler in zip(entries, schedulers, strict=True):
        if scheduler.engine != EXTERNAL and issubclass(engine := engine_class(scheduler.engine), BatchEngine):
            _warn_of_batch_replicas(entry, scheduler, engine, source)
            for name, hosts in engine.hosts_named(scheduler.config) if nodes and not may_grow else ():
                if hosts and (unmatched := hosts.unmatched(nodes)):
                    source.warn(entry["config"], f"{name}: no node or pool at the start matches {', '.join(unmatched)}")


def warn_of_idle_workloads(workloads: list[Workload], names: list[str], duration: float | None, source: Source) -> None:
    """Warn of workloads that start too late, or whose schedulerName is none of `names`, the schedulers' own."""
    for workload in (each for each in workloads if not each.prefill):
        if duration is not None and workload.start >= duration:
            source.warn(workload.field["start"], "is not before the run's end, so no job is submitted")
        if (named := workload.field["template"]["spec"]["schedulerName"]).given and named.text() not in names:
            source.warn(named, f"is none of the scenario's schedulers. {suggestion(named.text(), names)}")


def warn_of_unread_requests(workloads: list[Workload], schedulers: list[SchedulerSpec], source: Source) -> None:
    """Warn of what a log's jobs ask for that only the slurm engine gives."""
    engines = {name: each.engine for each in schedulers for name in names_under(each)}
    for workload in (each for each in workloads if each.trace_rows and engines.get(each.scheduler, "slurm") != "slurm"):
        tags = [
            (job.template or EMPTY).get("metadata", EMPTY).get("annotations", EMPTY) for job in workload.trace or ()
        ]
        for key, wish in ((NODES, "a number of nodes"), (EXCLUSIVE, "whole nodes"), (LICENSES, "licenses")):
            if count := sum(key in each for each in tags):
                effect = f"which has no effect under the {engines[workload.scheduler]} engine"
                source.warn(workload.field["trace"], f"{count:,} jobs ask for {wish}, {effect}")


def check_with_model(
    document: Field,
    concurrency: Concurrency,
    schedulers: list[SchedulerSpec],
    latency: Latency,
    nodes: list[Node],
    source: Source,
) -> None:
    """Let the concurrency model check the scenario."""
    entries = dict(zip((each.name for each in schedulers), document["schedulers"].entries(), strict=True))
    replicas = [replica for each in schedulers if each.engine != EXTERNAL for replica in replicas_of(each)]
    setup = Setup(document, entries, concurrency, replicas, nodes, bool(source.node_groups), latency)
    with blaming_model(document["concurrency"]["model"], concurrency.model, "check"):
        model_class(concurrency.source).check(setup, source.warn)


def warn_of_octals(field: Field, source: Source) -> None:
    """Warn of numbers with a leading 0, except in Kubernetes objects, where a mode such as `0644` is meant as octal.

    Call this after every section has been read, which shows whether `010` is a number or a name.
    """
    if isinstance(field.value, dict):
        for key, item in field.items():
            if key not in ("manifests", "apply", "with", "template", "metadata") and not key.startswith("x-"):
                warn_of_octals(item, source)
    elif isinstance(field.value, list):
        for entry in field.entries():
            warn_of_octals(entry, source)
    elif isinstance(value := field.value, Numeral) and value.is_octal and not value.read_as_text:
        source.warn(field, f"{value.written} is octal in YAML, and so {value.number}. Drop the 0 if it is not meant")


def _idle_remedy_warning(key: str, scheduler: SchedulerSpec) -> str | None:
    """Return the warning for a remedy that does nothing for this scheduler, or None if the remedy has an effect."""
    if key not in scheduler.concurrency.traits.remedies:
        reason = ", whose commits are checked" if key == "fallbacks" else ""
        return only_under(lambda traits: key in traits.remedies) + reason
    chosen = scheduler.concurrency.remedies
    if key == "bestOf" and isinstance(scheduler.config, OmegaSettings) and scheduler.config.rank == "random":
        return "has no effect while the engine draws from all machines. Give the engine a `rank` in its config"
    if key == "refresh" and chosen.refresh_parts > 1 and not chosen.refresh_interval:
        return "has no effect without an interval"
    return None


def _warn_of_gangs(workloads: list[Field], schedulers: list[SchedulerSpec], source: Source) -> None:
    by_name = {name: each for each in schedulers for name in names_under(each)}
    for workload in (each for each in workloads if each["gang"].flag() and not each["prefill"].flag()):
        scheduler = by_name.get(name := workload["scheduler"].text(next(iter(by_name), "")))
        if scheduler is None or scheduler.engine == EXTERNAL:
            continue
        engine = engine_class(scheduler.engine)
        if not (engine.reads_gangs or engine.gang_resource(name, scheduler.config)):
            source.warn(
                workload["gang"], f"has no effect under the {scheduler.engine} engine, which places pods singly"
            )


def _warn_of_batch_replicas(entry: Field, scheduler: SchedulerSpec, engine: type[BatchEngine], source: Source) -> None:
    if scheduler.sharded and len(replicas_of(scheduler)) > 1:
        apart = ", ".join(["the order of the queue", *engine.kept_per_replica(scheduler)])
        source.warn(entry["replicas"], f"these hold only among the jobs of one replica: {apart}")
