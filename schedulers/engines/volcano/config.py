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
_DEFAULT_TIERS = (("priority", "gang", "conformance"), ("overcommit", "drf", "predicates", "proportion", "nodeorder"))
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
    "Preemptable": "preemptable",
    "Reclaimable": "reclaimable",
    "Predicate": "filter",
    "NodeOrder": "score",
}
_SWITCHES_WITHOUT_EFFECT = (
    *("Hierarchy", "BestNode", "TargetJob", "ReservedNodes", "Victim", "Preemptive", "ClusterOrder"),
    *("NamespaceOrder", "HyperNodeOrder"),
)
_MAX_WEIGHT = 10**6


@dataclass(frozen=True)
class PluginSettings:
    """One plugin's entry in a tier."""

    name: str
    source: str
    args: Field
    disabled: tuple[str, ...] = ()  # the extension points that its switches turn off

    @property
    def is_built_in(self) -> bool:
        return self.source in BUILT_IN.values()

    def make(self) -> Plugin:
        kind = load(self.source)
        return kind(self.args) if issubclass(kind, Plugin) else _FromKube(self)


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
class Configuration:
    """A volcano-scheduler.conf, checked and with its defaults filled in."""

    actions: tuple[str, ...]
    tiers: tuple[tuple[PluginSettings, ...], ...]
    period: float = 1.0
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
    for key in ("configurations", "metrics"):
        if document[key].given:
            source.warn(document[key], "has no effect here")
    if not (period := document["schedulePeriod"].duration(Configuration.period)):
        document["schedulePeriod"].fail("must be more than 0")
    given = document["tiers"]
    if not given.given:
        given = Field.of([{"plugins": [{"name": name} for name in tier]} for tier in _DEFAULT_TIERS], document.source)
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
    return Configuration(_read_actions(document["actions"], source), tuple(tiers), period)


def _read_actions(field: Field, source: ConfigSource) -> tuple[str, ...]:
    names = [name.strip() for name in field.text(_DEFAULT_ACTIONS).split(",")]
    for name in names:
        if name == "shuffle":
            source.warn(field, "shuffle is not emulated, and has no effect")
        elif name not in ACTIONS:
            field.fail(f"{name!r} is unknown. {suggestion(name, ACTIONS)}")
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
    settings = PluginSettings(name, found, entry["arguments"], _read_switches(entry, source))
    known = kind.arguments if issubclass(kind, Plugin) else (*kind.arguments, "weight")
    for key, argument in settings.args.items():
        if not any(key == each or (each.endswith(".") and key.startswith(each)) for each in known):
            source.warn(argument, f"has no effect: {name} does not read it. {suggestion(key, known)}")
    _check_arguments(settings)
    return settings


def _read_switches(entry: Field, source: ConfigSource) -> tuple[str, ...]:
    disabled = []
    for key, switch in entry.items():
        point = match[1] if (match := _SWITCH.fullmatch(key)) else ""
        if point in _POINTS:
            disabled += [] if switch.flag(True) else [_POINTS[point]]
        elif point in _SWITCHES_WITHOUT_EFFECT:
            source.warn(switch, "has no effect here")
        elif key not in ("name", "arguments"):
            switch.fail(f"unknown key. {suggestion(key, ['name', 'arguments', *(f'enable{p}' for p in _POINTS)])}")
    return tuple(disabled)


def _check_arguments(settings: PluginSettings) -> None:
    """Build the plugin and its node plugins once, so that bad arguments fail while the configuration is read."""
    try:
        for each in settings.make().node_plugins():
            load(each.source)(each.args, kube.Handle(Cell(), Random(0)))
    except InputError:
        raise
    except FAILURES as error:
        settings.args.fail(f"{settings.name} cannot start: {describe(error)}")
