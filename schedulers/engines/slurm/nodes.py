"""Reads what the NodeName, NodeSet and DownNodes lines say about scheduling."""

from dataclasses import dataclass

from apiserver.model.input.fields import Field
from schedulers.engines.batch.keys import Hosts, Keys
from schedulers.engines.slurm.conf import DOWN_NODES, NODE, NODE_SET, Conf

_UNUSABLE_STATES = ("DOWN", "DRAIN", "DRAINED", "FAIL", "FAILING", "FUTURE")
# These keys make a node's capacity, which the engine gets from the Node.
_CAPACITY_KEYS = ("RealMemory", "MemSpecLimit", "TmpDisk", "CoreSpecCount", "CpuSpecList")


@dataclass(frozen=True)
class NodeLine:
    """One NodeName or DownNodes line. `hosts` is None for all nodes."""

    hosts: Hosts | None
    usable: bool = True
    weight: int = 1
    cpus_per_core: int = 1
    cores_per_socket: int = 1
    features: tuple[str, ...] = ()
    gpu_type: str = ""


def read_node_lines(conf: Conf) -> list[NodeLine]:
    down = [
        NodeLine(Hosts.read(keys[DOWN_NODES]), usable=keys["State"].text("DOWN").upper() not in _UNUSABLE_STATES)
        for keys in conf.records[DOWN_NODES]
    ]
    return [*map(_read_node_line, conf.records[NODE]), *down]


class NodeSets:
    """Reads lists of nodes, in which a NodeSet's name stands for its nodes."""

    def __init__(self, conf: Conf, lines: list[NodeLine]) -> None:
        self._sets: dict[str, list[Hosts | None]] = {}
        for keys in conf.records[NODE_SET]:
            feature = keys["Feature"].text("")
            listed = [Hosts.read(keys["Nodes"])] if keys["Nodes"].given else []
            self._sets[keys[NODE_SET].text()] = listed + [line.hosts for line in lines if feature in line.features]

    def read(self, field: Field) -> Hosts | None:
        """Return the nodes, or None for all. A list that is not given has no nodes."""
        if not field.given:
            return Hosts(())
        if (hosts := Hosts.read(field)) is None:
            return None
        lists = [each for name in hosts.patterns for each in self._sets.get(name, [Hosts((name,))])]
        return None if None in lists else Hosts(tuple(name for each in lists if each for name in each.patterns))


def _read_node_line(keys: Keys) -> NodeLine:
    keys.accept(_CAPACITY_KEYS)
    threads, cores = keys["ThreadsPerCore"].integer(1, least=1), keys["CoresPerSocket"].integer(1, least=1)
    sockets = keys["Sockets"].integer(keys["SocketsPerBoard"].integer(0) * keys["Boards"].integer(1))
    counts_cores = keys["CPUs"].integer(keys["Procs"].integer(0)) == sockets * cores > 0
    gres = [word.partition("(")[0].split(":") for word in keys.words("Gres")]
    return NodeLine(
        hosts=Hosts.read(keys[NODE]),
        usable=keys["State"].text("UNKNOWN").upper() not in _UNUSABLE_STATES,
        weight=keys["Weight"].integer(1, most=2**32 - 1),
        cpus_per_core=1 if counts_cores else threads,
        cores_per_socket=cores,
        features=(*keys.words("Features"), *keys.words("Feature")),
        gpu_type=next((each[1].lower() for each in gres if each[0] == "gpu" and len(each) > 2), ""),
    )
