"""Settings that are sound in themselves, but come to nothing beside the rest of the scenario."""

from apiserver.model.core.node import Node
from apiserver.model.emulation.timings import Latency
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.input.yaml_scalars import Numeral
from apiserver.model.values.quantity import format_amount
from emulator.scenario.sections.outsiders import EXTERNAL
from emulator.scenario.sections.schedulers import names_under
from emulator.scenario.source import Source
from emulator.spec.workload import Workload
from schedulers.concurrency import remedies
from schedulers.concurrency.partitioned import Slices
from schedulers.concurrency.two_level import RENEWALS_PER_TIMEOUT
from schedulers.deployment import replicas_of
from schedulers.engines import engine_class
from schedulers.engines.batch.engine import BatchEngine
from schedulers.engines.omega.settings import OmegaSettings
from schedulers.settings import Concurrency, SchedulerSpec

_REPLICAS_NAMED = 4


def warn_of_idle_settings(document: Field, schedulers: list[SchedulerSpec], nodes: list[Node], source: Source) -> None:
    entries = document["schedulers"].entries()
    for section, readers in [
        (document["concurrency"], schedulers),
        *zip(entries, ([s] for s in schedulers), strict=True),
    ]:
        for key in remedies.KEYS:
            causes = [_why_idle(key, scheduler) for scheduler in readers]
            if section[key].given and causes and all(causes):
                source.warn(section[key], f"has no effect {causes[0]}")
    _warn_of_gangs(document["workloads"].entries(), schedulers, source)
    may_grow = any(pool["autoscale"].given for pool in document["nodes"].entries())
    for entry, scheduler in zip(entries, schedulers, strict=True):
        if scheduler.engine != EXTERNAL and issubclass(engine := engine_class(scheduler.engine), BatchEngine):
            _warn_of_batch_replicas(entry, scheduler, engine, source)
            for name, hosts in engine.hosts_named(scheduler.config) if nodes and not may_grow else ():
                if hosts and (unmatched := hosts.unmatched(nodes)):
                    source.warn(entry["config"], f"{name}: no node or pool at the start matches {', '.join(unmatched)}")
    if nodes and not may_grow and any(scheduler.concurrency.model == "partitioned" for scheduler in schedulers):
        _warn_of_empty_slices(entries, schedulers, nodes, source)


def warn_of_idle_workloads(workloads: list[Workload], names: list[str], duration: float | None, source: Source) -> None:
    """`names` are those that the schedulers answer to."""
    for workload in (each for each in workloads if not each.prefill):
        if duration is not None and workload.start >= duration:
            source.warn(workload.field["start"], "is not before the run's end, so no job is submitted")
        if (named := workload.field["template"]["spec"]["schedulerName"]).given and named.text() not in names:
            source.warn(named, f"is none of the scenario's schedulers. {suggestion(named.text(), names)}")


def warn_of_futile_offers(
    document: Field, concurrency: Concurrency, latency: Latency, nodes: list[Node], source: Source
) -> None:
    if concurrency.model != "two-level":
        return
    given, offers = document["concurrency"]["offers"], concurrency.offers
    # The allocator hears of a renewal one period, one request and one watch after it has heard of the grant.
    if offers.timeout / RENEWALS_PER_TIMEOUT + latency.request.mean + latency.watch.mean >= offers.timeout:
        blamed = given["timeout"] if given["timeout"].given else document["latency"]
        source.warn(
            blamed, "under two-level, offers time out before a renewal can arrive, so answers may come too late"
        )
    for resource, least in offers.minimum.items() if nodes else ():
        if (total := sum(node.allocatable.get(resource, 0) for node in nodes)) < least:
            cause = f"the nodes have {format_amount(resource, total)} in all, so nothing is offered until more come"
            source.warn(given["minimum"][resource], f"under two-level, {cause}")


def warn_of_octals(field: Field, source: Source) -> None:
    """After all else is read, as a name such as `010` is no number. In objects `0644` is meant as it is read."""
    if isinstance(field.value, dict):
        for key, item in field.items():
            if key not in ("manifests", "apply", "with", "template", "metadata") and not key.startswith("x-"):
                warn_of_octals(item, source)
    elif isinstance(field.value, list):
        for entry in field.entries():
            warn_of_octals(entry, source)
    elif isinstance(value := field.value, Numeral) and value.is_octal and not value.read_as_text:
        source.warn(field, f"{value.written} is octal in YAML, and so {value.number}. Drop the 0 if it is not meant")


def _why_idle(key: str, scheduler: SchedulerSpec) -> str | None:
    model, chosen = scheduler.concurrency.model, scheduler.concurrency.remedies
    if key == "fallbacks" and model != "shared-state":
        return "but under the shared-state model, whose commits are checked"
    if model not in ("shared-state", "unchecked-binding"):
        return "but under the shared-state and unchecked-binding models"
    if key == "bestOf" and isinstance(scheduler.config, OmegaSettings) and scheduler.config.rank == "random":
        return "while the engine draws from all machines. Give it a `rank` in its config"
    if key == "refresh" and chosen.refresh_parts > 1 and not chosen.refresh_interval:
        return "without an interval"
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


def _warn_of_empty_slices(
    entries: list[Field], schedulers: list[SchedulerSpec], nodes: list[Node], source: Source
) -> None:
    slices = Slices([replica for scheduler in schedulers for replica in replicas_of(scheduler)], nodes)
    owners = {slices.owner(node) for node in nodes}
    for entry, scheduler in zip(entries, schedulers, strict=True):
        if empty := [replica.name for replica in replicas_of(scheduler) if replica.name not in owners]:
            more = f" and {len(empty) - _REPLICAS_NAMED} more" if len(empty) > _REPLICAS_NAMED else ""
            named = ", ".join(empty[:_REPLICAS_NAMED]) + more
            source.warn(entry, f"under partitioned, the slice of {named} has no nodes, so its jobs cannot start")
