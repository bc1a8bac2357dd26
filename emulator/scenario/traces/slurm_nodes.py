"""Reads the nodes of a slurm.conf, by the rules of `_parse_nodename` in Slurm 22.05."""

import re
from collections.abc import Iterator
from dataclasses import replace

from apiserver.model.input.fields import Field
from apiserver.model.objects import Labels
from apiserver.model.values.quantity import Resources, add_resources
from emulator.scenario.source import Source
from emulator.scenario.traces.slurm_words import FEATURE_LABELS, GPU_TYPE_LABELS, key_for, parse_gres, parse_hosts
from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import Keys, node_name
from schedulers.engines.slurm.conf import DOWN_NODES, NODE, Conf

_MAX_TASKS_PER_NODE = 512  # Slurm's default
_MOST_CPUS = 65_535
_MOST_MEBIBYTES = 2**40
_CLOSED = ("DOWN", "DRAIN", "DRAINED", "FAIL", "FAILING")
_STATES = ("UNKNOWN", "IDLE", "BUSY", "CLOUD", "FUTURE", *_CLOSED)


def has_nodes(config: Field, source: Source) -> bool:
    return bool(_conf(config, source).records[NODE])


def read_nodes(config: Field, source: Source) -> Iterator[tuple[Field, Resources, Labels, bool]]:
    """Yield each node's name, capacity and labels, and whether it is closed to jobs."""
    conf = _conf(config, source)
    down = {name: _state(keys, "DOWN") for keys in conf.records[DOWN_NODES] for name in _names(keys[DOWN_NODES])}
    for keys in conf.records[NODE] or config.fail("has no NodeName line"):
        capacity, labels = _resources(keys, source)
        if (state := _state(keys, "UNKNOWN")) == "CLOUD" and source.is_first("Slurm's cloud nodes"):
            source.warn(keys["State"], "nodes in the state CLOUD are up from the start, and are never powered down")
        for name in _names(keys[NODE]):
            if "FUTURE" not in (states := (state, down.get(name))):
                yield replace(keys[NODE], value=name), capacity, labels, any(each in _CLOSED for each in states)


def _conf(config: Field, source: Source) -> Conf:
    return Conf(ConfigSource("", config, source.folder, source.warn))


def _names(field: Field) -> list[str]:
    text = ",".join(each.text() for each in field.entries()) if isinstance(field.value, list) else field.text()
    return [*map(node_name, replace(field, value=text).read(parse_hosts))]


def _state(keys: Keys, default: str) -> str:
    return replace(keys["State"], value=keys["State"].text(default).upper()).choice(_STATES)


def _resources(keys: Keys, source: Source) -> tuple[Resources, Labels]:
    cpus = _cpus(keys, source)
    memory, kept = (
        keys[key].integer(usual, most=_MOST_MEBIBYTES) for key, usual in (("RealMemory", 1), ("MemSpecLimit", 0))
    )
    if not keys["RealMemory"].given and source.is_first("Slurm's default memory"):
        source.warn(
            keys[NODE], "has no RealMemory, so each node has 1 MiB as in Slurm, and fits no job that asks for more"
        )
    capacity = {"cpu": cpus * 1000, "memory": (memory - kept * (kept < memory)) << 20}
    capacity["pods"] = max(cpus, _MAX_TASKS_PER_NODE)
    if disk := keys["TmpDisk"].integer(0, most=_MOST_MEBIBYTES):
        capacity["ephemeral-storage"] = disk << 20
    labels = {key_for(FEATURE_LABELS, word): "true" for word in keys.words("Feature") or keys.words("Features")}
    for gres in replace(keys["Gres"], value=",".join(keys.words("Gres"))).read(lambda text: [*parse_gres(text)]):
        if gres.units and gres.is_consumed:
            add_resources(capacity, {gres.resource: gres.amount})
        if gres.units and gres.name == "gpu" and gres.type:
            labels[key_for(GPU_TYPE_LABELS, gres.type.lower())] = "true"
    return capacity, labels


def _cpus(keys: Keys, source: Source) -> int:
    """Return the CPUs that jobs may use: those of the node, less the ones that are kept for the system."""

    def count(key: str) -> int:
        return max(1, keys[key].integer(1, most=_MOST_CPUS)) if keys[key].given else 0

    boards, cores, threads = (count(key) or 1 for key in ("Boards", "CoresPerSocket", "ThreadsPerCore"))
    given = count("CPUs") or count("Procs")
    inferred = 0 if given % (cores * threads) else given // (cores * threads)
    sockets = boards * count("SocketsPerBoard") or count("Sockets") or inferred or boards
    cpus = given if given in (sockets, sockets * cores) else sockets * cores * threads
    if cpus > _MOST_CPUS:
        keys[NODE].fail(f"has more CPUs than Slurm's limit of {_MOST_CPUS:,}")
    if given and given != cpus:
        source.warn(
            keys[NODE], f"CPUs={given} does not match its sockets, cores and threads. As in Slurm, it has {cpus}"
        )
    if listed := keys["CpuSpecList"].text(""):
        if not re.fullmatch(r"[-,0-9]+", listed):
            keys["CpuSpecList"].fail(f"{listed!r} is not a list of CPUs, such as 0-1,8")
        return max(0, cpus - len(set(replace(keys["CpuSpecList"], value=f"[{listed}]").read(parse_hosts))))
    kept = keys["CoreSpecCount"].integer(0)
    return cpus - (kept if kept < sockets * cores else 1) * max(1, cpus // (sockets * cores))
