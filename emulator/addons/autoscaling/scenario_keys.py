"""Reads the sections `clusterAutoscaler:` and `karpenter:`."""

import re
from functools import partial

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import read_text
from apiserver.model.values.names import key_fault, label_value_fault
from apiserver.model.values.quantity import GPU
from emulator.addons.autoscaling import supply
from emulator.addons.autoscaling.cloud_groups import read_cloud_groups
from emulator.addons.autoscaling.karpenter.api.requirements import is_custom
from emulator.addons.autoscaling.supply import InstanceType, KarpenterOptions, ScalingRules, Supply
from emulator.scenario.names import read_name
from emulator.scenario.node_status import NODE_STATUS
from emulator.scenario.sections.schedulers import names_under
from emulator.scenario.source import Source
from emulator.scenario.traces.tables import Row, read_rows, warn_of_misspelt
from emulator.spec.node_group import PROVISION_SECONDS
from emulator.spec.scenario import Scenario
from schedulers.process.deployment import replicas_of

MAX_INSTANCE_TYPES = 2000

_FLAGS = ("batchIdleDuration", "batchMaxDuration", "preferencePolicy", "minValuesPolicy", "featureGates")
_FIGURES = ("pods", "gpu", "spot_price", "disk")  # the numeric columns that a catalogue may leave out
_TOTALS = {"coresTotal": ("cpu", 1000), "memoryTotal": ("memory", 2**30), "gpuTotal": (GPU, WHOLE)}


def read_scaling_rules(section: Field, source: Source) -> ScalingRules:
    section.only(
        *("expander", "scaleDownEnabled", "scaleDownUtilizationThreshold", "scaleDownUnneededTime"),
        *("scaleDownDelayAfterAdd", "skipNodesWithLocalStorage", "skipNodesWithSystemPods", "nodeGroups"),
        *("maxNodesTotal", *_TOTALS),
    )
    if section.given:  # a dump's pools keep their sizes unless the scenario asks for the autoscaler
        source.node_groups += read_cloud_groups(section["nodeGroups"], source)
        if not source.node_groups:
            source.warn(section, "has no effect, as no pool has `autoscale` and no node has a cloud's label for a pool")
    usual, named = ScalingRules(), section["expander"]
    words = (word.strip() for word in named.text(usual.expanders[0]).split(","))
    if not 0 <= (threshold := section["scaleDownUtilizationThreshold"].number(usual.threshold)) <= 1:
        section["scaleDownUtilizationThreshold"].fail("must be from 0 to 1")
    return ScalingRules(
        tuple(Field(word, named.source, named.line, named.path).choice(supply.EXPANDERS) for word in words),
        section["scaleDownEnabled"].flag(True),
        threshold,
        section["scaleDownUnneededTime"].duration(usual.unneeded_time),
        section["scaleDownDelayAfterAdd"].duration(usual.delay_after_add),
        section["skipNodesWithLocalStorage"].flag(True),
        section["skipNodesWithSystemPods"].flag(True),
        section["maxNodesTotal"].integer(0),
        {name: _read_total(section[key], unit) for key, (name, unit) in _TOTALS.items() if section[key].given},
    )


def _read_total(field: Field, unit: int) -> tuple[int, int]:
    """Read `MIN:MAX`, as upstream's flags have it, or a maximum alone."""
    found = re.fullmatch(r"(?:([0-9]{1,12}):)?([0-9]{1,12})", str(field.value))
    if not found or int(found[1] or 0) > int(found[2]):
        field.fail('must be a whole number, or a minimum and a maximum such as "8:320"')
    return int(found[1] or 0) * unit, int(found[2]) * unit


def read_karpenter(section: Field, source: Source) -> Supply:
    """Return the instance types that Karpenter may launch, with their zones and launch time, and its flags."""
    trace = section.only("trace", "provisionTime", "zones", *_FLAGS)["trace"]
    return Supply(
        instance_types=_read_catalogue(trace, source) if trace.given else supply.CATALOGUE,
        zones=tuple(read_name(zone) for zone in section["zones"].entries()) or supply.ZONES,
        launch_time=section["provisionTime"].duration(PROVISION_SECONDS),
        karpenter=_read_options(section),
    )


def _read_options(section: Field) -> KarpenterOptions:
    gates, usual = section["featureGates"].only("spotToSpotConsolidation", "staticCapacity"), KarpenterOptions()
    return KarpenterOptions(
        section["batchIdleDuration"].duration(usual.batch_idle),
        section["batchMaxDuration"].duration(usual.batch_most),
        section["preferencePolicy"].choice(("Respect", "Ignore"), "Respect") == "Respect",
        section["minValuesPolicy"].choice(("Strict", "BestEffort"), "Strict") == "BestEffort",
        gates["spotToSpotConsolidation"].flag(),
        gates["staticCapacity"].flag(),
    )


def supply_of(scenario: Scenario) -> Supply:
    """Return the scenario's node supply, with what the node autoscalers need to know about its schedulers."""
    traits, schedulers = scenario.concurrency.traits, scenario.schedulers
    unmarking = (each for each in schedulers if traits.uses_offers or each.engine not in ("kube", "volcano"))
    silent = (name for each in unmarking for name in names_under(each))
    batch = (name for each in schedulers if each.engine in ("slurm", "lsf", "yarn") for name in names_under(each))
    replicas = [replica for each in schedulers for replica in replicas_of(each)]
    of_karpenter: Supply = scenario.settings["karpenter"]
    return of_karpenter._replace(
        groups=scenario.node_groups,
        rules=scenario.settings["clusterAutoscaler"],
        node_status=NODE_STATUS,
        bypassed=tuple(silent),
        told_by_job=() if traits.uses_offers else tuple(batch),
        partitions=(replicas, scenario.nodes) if traits.sliced else None,
    )


def _read_catalogue(field: Field, source: Source) -> tuple[InstanceType, ...]:
    path, types = source.path(field), dict[str, InstanceType]()
    required, optional, warn = ("name", "cpu", "memory", "price"), (*_FIGURES, "arch"), partial(source.warn, field)
    figures = (*required[1:], *_FIGURES)
    for row in read_rows(read_text(path, field), path, required, optional=optional, figures=figures, warn=warn):
        if not types:
            warn_of_misspelt(row, optional, warn)
        if (name := read_name(row["name"])) in types:
            row["name"].fail(f"the name {name!r} is used twice")
        capacity = {"cpu": row["cpu"].amount("cpu"), "memory": _bytes(row, "memory"), "pods": row["pods"].integer(110)}
        capacity[supply.STORAGE] = _bytes(row, "disk") if row["disk"].given else supply.DISK_BYTES
        gpus = {GPU: count * WHOLE} if (count := row["gpu"].integer(0)) else {}
        spot = row.number("spot_price") if row["spot_price"].given else None
        arch, labels = read_name(row["arch"], "amd64"), {key: _label(row, key) for key in row.columns if _is_label(key)}
        types[name] = InstanceType(name, capacity | gpus, row.number("price"), spot, arch, labels)
        if len(types) > MAX_INSTANCE_TYPES:
            field.fail(f"{path} has more rows than the limit of {MAX_INSTANCE_TYPES:,}")
    return tuple(types.values()) or field.fail(f"{path} has no rows")


def _bytes(row: Row, column: str) -> int:
    amount = row[column].amount("memory")
    return amount if amount >= 2**20 else round(row.number(column) * 2**30)  # price lists give GiB


def _is_label(column: str) -> bool:
    """A label's prefix is a domain name, which tells it from a column such as `price/hour`."""
    return "." in column.rpartition("/")[0] and not key_fault(column) and is_custom(column)


def _label(row: Row, key: str) -> str | None:
    if fault := label_value_fault(value := row.word(key)):
        row[key].fail(fault)
    return value or None
