"""Checks the values that a table's column, or an object's field of the same meaning, can take in a scenario."""

from apiserver.model.core.pod import JOB, WORKLOAD
from apiserver.model.core.rejections import OUT_OF
from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.kinds import NAMESPACES, NODES
from emulator.measure.meters import conflicts
from emulator.scenario.expect.evaluation import as_number
from emulator.scenario.expect.spelling import vocabulary
from emulator.scenario.expect.spelling.words import ScenarioWords, require
from emulator.scenario.node_templates import name_prefix
from emulator.scenario.sections.schedulers import names_under
from schedulers.process.deployment import replicas_of

CONTAINER = "main"  # the container's name in a workload's pods
TEXT_COLUMNS = (
    *("phase", "reason", "kind", "workload", "scheduler", "winner", "node", "namespace", "container"),
    *("job", "name", "pod"),
)


def check_number(value: object, place: str) -> None:
    if isinstance(value, str) and as_number(value) is None:
        raise ValueError(f"{place} is a number, and {value!r} is neither a number nor a path in the result")


def check_cell(table: str, column: str, value: str, words: ScenarioWords) -> None:
    """Raises ValueError if no row can have this value."""
    match column:
        case "phase":
            require(value, "a phase", vocabulary.POD_PHASES)
        case "reason":
            check_pod_reason(value, vocabulary.POD_TABLE_REASONS, words)
        case "kind":
            require(value, "a kind of conflict", conflicts.KINDS)
        case "workload":
            own = [workload.name for workload in words.scenario.workloads]
            words.require_name(value, "a workload", own if value in own else [*own, *sorted(words.under(WORKLOAD))])
        case "scheduler" | "winner":
            check_scheduler(value, words, by_replica=table == "conflicts")
        case "node":
            check_node(value, words)
        case "namespace":
            words.require_name(value, "a namespace", sorted(words.names_of(NAMESPACES) | words.under("namespace")))
        case "container":
            check_container(value, words)
        case "job":
            words.check_name(value, "a job of this scenario", words.object_names | _gang_names(value, words))
        case "name" | "pod":
            name = value.rpartition("/")[2] if table == "conflicts" else value
            words.check_name(name, "a pod of this scenario", words.object_names)


def check_pod_reason(value: str, known: tuple[str, ...], words: ScenarioWords) -> None:
    if value not in known:
        own = (OUT_OF + key for key in words.keys if "/" in key or key.startswith("hugepages-"))
        require(value, "a reason that a pod can have", [*known, *sorted({*own, *words.under("reason")})])


def check_scheduler(value: str, words: ScenarioWords, by_replica: bool = False) -> None:
    """Require a scheduler's name, or with `by_replica` a replica's.

    The replicas of every model are accepted, as under `compare` one line serves models with different numbers of them.
    """
    scenario = words.scenario
    known = [name for scheduler in scenario.schedulers for name in (scheduler.name, *names_under(scheduler))]
    known += [DEFAULT_SCHEDULER, "prefill", *(outsider.name for outsider in scenario.outsiders)]
    if by_replica:
        known += [replica.name for scheduler in scenario.schedulers for replica in replicas_of(scheduler)]
        known += [f"{each.name}/{index}" for each in scenario.schedulers for index in range(each.replicas)]
        known.append(conflicts.NO_SCHEDULER)
    if value not in known:
        words.require_name(value, "a scheduler", [*known, *sorted(words.under("schedulerName"))])


def check_node(value: str, words: ScenarioWords) -> None:
    """Require a node's name. An autoscaler's nodes are named after their pool."""
    nodes = words.names_of(NODES) | words.under("nodeName", "generateName")
    replaced = (step.drain.pool for step in words.scenario.timeline if step.drain and step.drain.replacement)
    pools = set(map(name_prefix, (*replaced, *(group.name for group in words.scenario.node_groups)))).union(
        *map(words.names_of, words.vocabulary.node_pools)
    )
    prefixes = (*(f"{pool}-" for pool in pools), *words.under("generateName"))
    if not value.startswith(prefixes):
        words.require_name(value, "a node of this scenario", sorted(nodes), near=[f"{pool}-0" for pool in pools])


def check_container(value: str, words: ScenarioWords) -> None:
    if value != CONTAINER:
        words.require_name(value, "a container of this scenario", [CONTAINER, *sorted(words.under("name"))])


def _gang_names(value: str, words: ScenarioWords) -> set[str]:
    """Return the names that a pod's job may have, which labels, annotations and references of many kinds give."""
    return words.under(JOB, "name") | ({value} if words.mentions(value) else set())
