"""Reads one profile, and merges its plugins with the defaults by upstream's rules."""

from random import Random
from typing import NamedTuple

from apiserver.model.input.fields import Field, InputError
from schedulers.cell import Cell
from schedulers.engine import ConfigSource
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.plugin import POINTS, Plugin
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.engines.kube.plugins import BUILT_IN, DEFAULTS, ENTRY_POINTS
from schedulers.extensions import FAILURES, describe, load, locate

_MULTI_POINT = "multiPoint"
_ALL = "*"
_RETIRED = ("SelectorSpread", "EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits")
_DEFAULT_BINDER = "DefaultBinder"
_MAX_WEIGHT = 2**31 - 1


class _PluginSet(NamedTuple):
    enabled: dict[str, int]  # each plugin's weight, by its name
    disabled: list[str]


class _Names:
    """Resolves plugin names. A user's plugin is found by `file.py:Class`, `module:Class` or an entry point.

    Once found, the plugin can also be mentioned by its own name.
    """

    def __init__(self, source: ConfigSource, mentions: list[Field]) -> None:
        self._folder = source.folder
        self.sources = dict(BUILT_IN)
        for mention in mentions:
            if ":" in mention.text():
                self.read(mention)

    def read(self, mention: Field) -> str:
        if (name := mention.text()) in self.sources:
            return name
        found = locate(mention, self._folder, self.sources, ENTRY_POINTS, Plugin)
        name = load(found).name if ":" in name else name
        if self.sources.setdefault(name, found) != found:
            mention.fail(f"another plugin is already called {name}")
        return name

    def extends(self, name: str, point: str) -> bool:
        return issubclass(load(self.sources[name]), POINTS[point])


def read_profile(entry: Field, percentage: int, source: ConfigSource) -> ProfileSettings:
    entry.only("schedulerName", "percentageOfNodesToScore", "plugins", "pluginConfig")
    sections = entry["plugins"].only(_MULTI_POINT, *POINTS)
    names = _Names(source, [each["name"] for _, section in sections.items() for each in section["enabled"].entries()])
    sets = {point: _read_set(sections[point], point, names, source) for point in (_MULTI_POINT, *POINTS)}
    own = sets[_MULTI_POINT]
    everywhere = {n: w for n, w in DEFAULTS.items() if n not in own.disabled and _ALL not in own.disabled} | own.enabled
    enabled = {point: _expand(sets[point], [n for n in everywhere if names.extends(n, point)]) for point in POINTS}
    _check_queue_and_binders(enabled, sections, source)
    in_use = dict.fromkeys(name for each in enabled.values() for name in each)
    arguments = _read_arguments(entry["pluginConfig"], names, in_use, source)
    plugins = {
        name: (names.sources[name], arguments.get(name, Field(None, entry.source, entry.line))) for name in in_use
    }
    for name, (found, args) in plugins.items():
        _check_arguments(name, found, args)
    return ProfileSettings(
        name=entry["schedulerName"].text(""),
        percentage=entry["percentageOfNodesToScore"].integer(percentage, most=100),
        plugins=plugins,
        enabled=enabled,
        weights=everywhere | sets["score"].enabled,
    )


def _read_set(section: Field, point: str, names: _Names, source: ConfigSource) -> _PluginSet:
    found = _PluginSet({}, [])
    for entry in section.only("enabled", "disabled")["enabled"].entries():
        name = names.read(entry.only("name", "weight")["name"])
        if name in found.enabled:
            entry["name"].fail(f"{name} is given twice")
        if not any(names.extends(name, each) for each in (POINTS if point == _MULTI_POINT else (point,))):
            if name == "DynamicResources" or (name, point) == ("VolumeBinding", "score"):
                source.warn(entry["name"], "has no effect at this point here")
                continue
            entry["name"].fail(f"{name} does not extend {'any point' if point == _MULTI_POINT else point}")
        found.enabled[name] = entry["weight"].integer(1, most=_MAX_WEIGHT) or 1
    for entry in section["disabled"].entries():
        mention = entry.only("name", "weight")["name"]
        if mention.text() in _RETIRED:
            source.warn(mention, "has no effect: kube-scheduler 1.34 no longer has this plugin")
        else:
            found.disabled.append(_ALL if mention.text() == _ALL else names.read(mention))
    return found


def _expand(own: _PluginSet, everywhere: list[str]) -> list[str]:
    """Return one extension point's plugins in upstream's order.

    First come the multiPoint plugins that the point names again, then the other multiPoint plugins, and then the
    plugins that only the point names.
    """
    inherited = [] if _ALL in own.disabled else [name for name in everywhere if name not in own.disabled]
    return list(dict.fromkeys([*(name for name in own.enabled if name in inherited), *inherited, *own.enabled]))


def _check_queue_and_binders(enabled: dict[str, list[str]], sections: Field, source: ConfigSource) -> None:
    if sorted(enabled["queueSort"]) == ["Coscheduling", "PrioritySort"]:  # Coscheduling sorts by priority too
        enabled["queueSort"] = ["Coscheduling"]
    if len(sorters := enabled["queueSort"]) != 1:
        sections["queueSort"].fail(f"needs exactly one plugin, and has {' and '.join(sorters) or 'none'}")
    if not (binders := enabled["bind"]):
        sections["bind"].fail("needs at least one plugin")
    if _DEFAULT_BINDER in binders[:-1]:
        late = binders[binders.index(_DEFAULT_BINDER) + 1 :]
        source.warn(sections["bind"], f"{late[0]} never binds: disable {_DEFAULT_BINDER} here, which comes before it")
        del binders[-len(late) :]


def _read_arguments(section: Field, names: _Names, in_use: dict[str, None], source: ConfigSource) -> dict[str, Field]:
    arguments: dict[str, Field] = {}
    for entry in section.entries():
        name = names.read(entry.only("name", "args")["name"])
        if name in arguments:
            entry["name"].fail(f"{name} is given twice")
        arguments[name] = entry["args"]
        if name not in in_use:
            _check_arguments(name, names.sources[name], entry["args"])
            source.warn(entry["name"], "has no effect: this profile does not enable the plugin")
    return arguments


def _check_arguments(name: str, found: str, args: Field) -> None:
    """Build the plugin once, so that bad arguments fail while the configuration is read."""
    kind = load(found)
    args.only("apiVersion", "kind", *kind.arguments)
    try:
        dict(kind(args, Handle(Cell(), Random(0))).hints())
    except InputError:
        raise
    except FAILURES as error:
        args.fail(f"{name} cannot start: {describe(error)}")
