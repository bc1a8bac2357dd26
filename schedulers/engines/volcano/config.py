"""Reads volcano-scheduler.conf."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from random import Random

from apiserver.model.input.documents import only_document
from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.input.yaml_text import parse_documents, read_documents
from schedulers.cell import Cell
from schedulers.engine import ConfigSource
from schedulers.engines.kube import api as kube
from schedulers.engines.volcano.api import POINT, NodePlugin, Plugin
from schedulers.engines.volcano.plugins import BUILT_IN, ENTRY_POINTS, NOT_EMULATED
from schedulers.extensions import FAILURES, describe, load, locate

CONFIG_KEY = "volcano-scheduler.conf"
ACTIONS = ("enqueue", "allocate", "preempt", "reclaim", "backfill")

_DEFAULT_ACTIONS = "enqueue, allocate, backfill"
_SHIPPED_TIERS = (
    ("priority", "gang", "conformance"),
    ("overcommit", "drf", "predicates", "proportion", "nodeorder", "binpack"),
)
_SHIPPED_SWITCHES = {"gang": {"enablePreemptable": False}, "drf": {"enablePreemptable": False}}
_SWITCH = re.compile(r"enabled?([A-Z]\w*)")  # upstream spells some switches `enabledX` and others `enableX`
_POINTS = {
    "QueueOrder": "queue_order",
    "JobOrder": "job_order",
    "TaskOrder": "task_order",
    "JobReady": "job_ready",
    "JobPipelined": "job_pipelined",
    "JobStarving": "job_starving",
    "JobEnqueued": "refuse_enqueue",
    "Overused": "overused",
    "Allocatable": "allocatable",
    "Preemptive": "preemptive",
    "Preemptable": "preemptable",
    "Reclaimable": "reclaimable",
    "Predicate": "filter",
    "NodeOrder": "score",
}
_SWITCHES_WITHOUT_EFFECT = (
    *("Hierarchy", "BestNode", "TargetJob", "ReservedNodes", "Victim", "ClusterOrder"),
    *("NamespaceOrder", "HyperNodeOrder", "HyperNodeGradient", "SubJobReady", "SubJobPipelined", "SubJobOrder"),
)
_MAX_WEIGHT = 10**6
_DRY_RUN_SWITCH = "enableTopologyAwarePreemption"
_DRY_RUN_DEFAULTS = {
    "minCandidateNodesPercentage": 10,
    "minCandidateNodesAbsolute": 1,
    "maxCandidateNodesAbsolute": 100,
}
_ACTIONS_NOT_EMULATED = ("shuffle", "gangpreempt", "gangreclaim")


@dataclass(frozen=True)
class PluginSettings:
    """One plugin's entry in a tier."""

    name: str
    source: str
    args: Field
    disabled: tuple[str, ...] = ()  # the extension points that its switches turn off
    hierarchy: bool = False

    @property
    def is_built_in(self) -> bool:
        return self.source in BUILT_IN.values()

    def make(self) -> Plugin:
        kind = load(self.source)
        plugin: Plugin = kind(self.args) if issubclass(kind, Plugin) else _FromKube(self)
        plugin.hierarchy = self.hierarchy
        return plugin


class _FromKube(Plugin):
    """Wraps a user's Filter or Score for the kube engine. The argument `weight` is the weight of the score."""

    def __init__(self, settings: PluginSettings) -> None:
        self._settings = settings

    def node_plugins(self) -> Iterable[NodePlugin]:
        name, source, args = self._settings.name, self._settings.source, self._settings.args
        kind = load(source)
        weight = args["weight"].integer(1, most=_MAX_WEIGHT) if issubclass(kind, kube.Score) else 0
        yield NodePlugin(name, source, args, issubclass(kind, kube.Filter), weight * POINT)


@dataclass(frozen=True)
class DryRunSettings:
    """How many nodes with victims the preempt action compares under `enableTopologyAwarePreemption`."""

    percentage: int
    least: int
    most: int

    def wanted_of(self, nodes: int) -> int:
        return min(max(nodes * self.percentage // 100, self.least), self.most)


@dataclass(frozen=True)
class Configuration:
    """A volcano-scheduler.conf, checked and with its defaults filled in."""

    actions: tuple[str, ...]
    tiers: tuple[tuple[PluginSettings, ...], ...]
    period: float = 1.0
    dry_runs: DryRunSettings | None = None
    is_given: bool = True  # if False, Volcano's ConfigMap replaces this configuration once the cluster has one

    def node_plugins(self) -> list[NodePlugin]:
        return [
            each._replace(
                filters=each.filters and "filter" not in settings.disabled,
                weight=0 if "score" in settings.disabled else each.weight,
            )
            for tier in self.tiers
            for settings in tier
            for each in settings.make().node_plugins()
        ]


def read_configuration(source: ConfigSource) -> Configuration:
    """Read a configuration that is inline, in a file, or in a ConfigMap in either of those places."""
    document, is_given = source.config, source.config.given
    if is_given and not isinstance(document.value, dict):
        path = source.folder / document.text()
        document = _only_one(read_documents(path, document if document.source else None), str(path))
        source = replace(source, folder=path.parent)
    if document["kind"].given:
        document["kind"].choice(("ConfigMap",))
        text = document["data"][CONFIG_KEY]
        document = document_in(text.text(), text.place)
    return replace(read_document(document, source), is_given=is_given)


def document_in(text: str, place: str) -> Field:
    return _only_one(parse_documents(text, place), place)


def _only_one(documents: list[Field], place: str) -> Field:
    return only_document(documents, place, "configuration")


def read_document(document: Field, source: ConfigSource, loads_code: bool = True) -> Configuration:
    document.only("actions", "tiers", "configurations", "metrics", "schedulePeriod")
    if document["metrics"].given:
        source.warn(document["metrics"], "has no effect here")
    if not (period := document["schedulePeriod"].duration(Configuration.period)):
        document["schedulePeriod"].fail("must be more than 0")
    given = document["tiers"]
    if not given.given:
        shipped = [[{"name": name, **_SHIPPED_SWITCHES.get(name, {})} for name in tier] for tier in _SHIPPED_TIERS]
        given = Field.of([{"plugins": plugins} for plugins in shipped], document.source)
    tiers, seen = [], set()
    for tier in given.entries():
        plugins = []
        for entry in tier.only("plugins")["plugins"].entries():
            if plugin := _read_plugin(entry, source, loads_code):
                if plugin.name in seen:
                    entry["name"].fail(f"{plugin.name} is given twice")
                seen.add(plugin.name)
                plugins.append(plugin)
        tiers.append(tuple(plugins))
    dry_runs = _read_action_arguments(document["configurations"], source)
    return Configuration(_read_actions(document["actions"], source), tuple(tiers), period, dry_runs)


def _read_action_arguments(field: Field, source: ConfigSource) -> DryRunSettings | None:
    found = None
    for entry in field.entries():
        arguments = entry.only("name", "arguments")["arguments"]
        is_preempt = entry["name"].text() == "preempt"
        for key, argument in arguments.items():
            if not (is_preempt and (key == _DRY_RUN_SWITCH or key in _DRY_RUN_DEFAULTS)):
                source.warn(argument, "has no effect here")
        if is_preempt and arguments[_DRY_RUN_SWITCH].flag(False):
            found = DryRunSettings(*(arguments[key].integer(each) for key, each in _DRY_RUN_DEFAULTS.items()))
    return found


def _read_actions(field: Field, source: ConfigSource) -> tuple[str, ...]:
    names = [name.strip() for name in field.text(_DEFAULT_ACTIONS).split(",")]
    for name in names:
        if name in _ACTIONS_NOT_EMULATED:
            source.warn(field, f"{name} is not emulated, and has no effect")
        elif name not in ACTIONS:
            field.fail(f"{name!r} is unknown. {suggestion(name, ACTIONS)}")
    if "allocate" in names and "preempt" in names[: names.index("allocate")]:
        source.warn(
            field, "preempt comes before allocate, so as in Volcano it holds idle room for pods and never binds them"
        )
    return tuple(name for name in names if name in ACTIONS)


def _read_plugin(entry: Field, source: ConfigSource, loads_code: bool) -> PluginSettings | None:
    mention = entry["name"]
    if (name := mention.text()) in NOT_EMULATED:
        source.warn(mention, f"{name} is not emulated, and has no effect")
        return None
    if not loads_code:
        mention.choice(BUILT_IN)
    found = BUILT_IN.get(name) or locate(mention, source.folder, BUILT_IN, ENTRY_POINTS, object)
    kind = load(found)
    if not issubclass(kind, Plugin | kube.Filter | kube.Score):
        mention.fail(f"{found} is neither a {Plugin.__module__}.Plugin nor a Filter or Score of the kube engine")
    name = kind.name if ":" in name else name
    settings = _with_switches(PluginSettings(name, found, entry["arguments"]), entry, source)
    known = kind.arguments if issubclass(kind, Plugin) else (*kind.arguments, "weight")
    for key, argument in settings.args.items():
        if not any(key == each or (each.endswith(".") and key.startswith(each)) for each in known):
            source.warn(argument, f"has no effect: {name} does not read it. {suggestion(key, known)}")
    _check_arguments(settings)
    return settings


def _with_switches(settings: PluginSettings, entry: Field, source: ConfigSource) -> PluginSettings:
    disabled, hierarchy = [], False
    for key, switch in entry.items():
        point = match[1] if (match := _SWITCH.fullmatch(key)) else ""
        if point in _POINTS:
            disabled += [] if switch.flag(True) else [_POINTS[point]]
        elif point == "Hierarchy" and settings.source == BUILT_IN["capacity"]:
            hierarchy = switch.flag(False)
        elif point in _SWITCHES_WITHOUT_EFFECT:
            source.warn(switch, "has no effect here")
        elif key not in ("name", "arguments"):
            switch.fail(f"unknown key. {suggestion(key, ['name', 'arguments', *(f'enable{p}' for p in _POINTS)])}")
    return replace(settings, disabled=tuple(disabled), hierarchy=hierarchy)


def _check_arguments(settings: PluginSettings) -> None:
    """Build the plugin and its node plugins once, so that bad arguments fail while the configuration is read."""
    try:
        for each in settings.make().node_plugins():
            load(each.source)(each.args, kube.Handle(Cell(), Random(0)))
    except InputError:
        raise
    except FAILURES as error:
        settings.args.fail(f"{settings.name} cannot start: {describe(error)}")
