"""Reads one profile, and merges its plugins with the defaults by upstream's rules."""

from typing import NamedTuple

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.in_tree import READS_STATE_OF
from schedulers.engines.kube.config.out_of_tree import KOORDINATOR_ONLY, OTHER_COSCHEDULING
from schedulers.engines.kube.config.plugin_arguments import FIT, read_arguments
from schedulers.engines.kube.config.plugin_names import PluginNames
from schedulers.engines.kube.config.schema import MULTI_POINT
from schedulers.engines.kube.framework.plugin import POINTS
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.engines.kube.plugins import DEFAULTS

_ALL = "*"
_DEFAULT_BINDER = "DefaultBinder"


class _PluginSet(NamedTuple):
    enabled: dict[str, int]  # each plugin's weight, by its name
    disabled: list[str]
    repeated: dict[str, Field]  # the second mention of each plugin that is enabled twice


def read_profile(entry: Field, percentage: int, ignores_resources: bool, source: ConfigSource) -> ProfileSettings:
    """Read a decoded profile. `ignores_resources` says whether an extender has one that is `ignoredByScheduler`."""
    sections = entry["plugins"]
    mentions = [each["name"] for _, section in sections.items() for each in section["enabled"].entries()]
    names = PluginNames(source, mentions)
    sets = {point: _read_set(sections[point], point, names, source) for point in (MULTI_POINT, *POINTS)}
    own = sets[MULTI_POINT]
    everywhere = {n: w for n, w in DEFAULTS.items() if n not in own.disabled and _ALL not in own.disabled} | own.enabled
    enabled = {point: _expand(sets[point], [n for n in everywhere if names.inherits(n, point)]) for point in POINTS}
    weights = everywhere | sets["score"].enabled
    _check_repeats(sets, enabled)
    _check_queue_and_binders(enabled, sections, source)
    _check_weights(
        {n: weights[n] for n in (*sets["score"].enabled, *everywhere) if names.inherits(n, "score")}, sections
    )
    built = dict.fromkeys([*everywhere, *(name for each in enabled.values() for name in each)])
    arguments = read_arguments(entry["pluginConfig"], names, built, source)
    if ignores_resources and FIT not in arguments:
        sections[MULTI_POINT].fail(f"disables {FIT}, which an extender's ignoredByScheduler needs")
    _check_earlier_steps(enabled, sections)
    running = {point: [name for name in each if names.runs_at(name, point)] for point, each in enabled.items()}
    return ProfileSettings(
        name=entry["schedulerName"].text(""),
        percentage=entry["percentageOfNodesToScore"].integer(percentage, most=100),
        plugins={name: (names.sources[name], arguments[name]) for each in running.values() for name in each},
        enabled=running,
        weights=weights,
    )


def _read_set(section: Field, point: str, names: PluginNames, source: ConfigSource) -> _PluginSet:
    found = _PluginSet({}, [], {})
    for entry in section["enabled"].entries():
        if names.is_left_out(entry["name"]):
            continue
        name = names.read(entry["name"])
        if name in found.enabled:
            found.repeated[name] = entry["name"]
        if not any(names.extends(name, each) for each in (POINTS if point == MULTI_POINT else (point,))):
            entry["name"].fail(f"{name} does not extend {'any point' if point == MULTI_POINT else point}")
        if (name, point) in KOORDINATOR_ONLY:
            names.warn_once(entry["name"], OTHER_COSCHEDULING)
        elif point != MULTI_POINT and not (names.runs_at(name, point) or names.is_implied(name, point)):
            source.warn(entry["name"], "has no effect at this point here")
        found.enabled[name] = entry["weight"].integer(1, least=-(2**31))
    for entry in section["disabled"].entries():
        if disabled := _ALL if entry["name"].value == _ALL else names.read_if_known(entry["name"]):
            found.disabled.append(disabled)
    return found


def _expand(own: _PluginSet, everywhere: list[str]) -> list[str]:
    """Return one extension point's plugins in upstream's order.

    First come the multiPoint plugins that the point names again, then the other multiPoint plugins, and then the
    plugins that only the point names.
    """
    inherited = [] if _ALL in own.disabled else [name for name in everywhere if name not in own.disabled]
    return list(dict.fromkeys([*(name for name in own.enabled if name in inherited), *inherited, *own.enabled]))


def _check_repeats(sets: dict[str, _PluginSet], enabled: dict[str, list[str]]) -> None:
    """Refuse a plugin that a point gets twice, from its own list or from multiPoint."""
    for point, plugins in enabled.items():
        for name in plugins:
            if mention := sets[point if name in sets[point].enabled else MULTI_POINT].repeated.get(name):
                mention.fail(f"{name} is given twice")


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


def _check_weights(weights: dict[str, int], sections: Field) -> None:
    """Refuse weights whose running sum is negative before the last, which upstream takes for an overflow."""
    total = 0
    for name, weight in list(weights.items())[:-1]:
        if (total := total + weight) < 0:
            sections.fail(f"the weight {weight} of {name} makes the sum of the score weights negative")


def _check_earlier_steps(enabled: dict[str, list[str]], sections: Field) -> None:
    """Refuse a profile with which kube-scheduler would start, but whose attempts would end in an error."""
    for (point, earlier), plugins in READS_STATE_OF.items():
        if broken := [name for name in plugins if name in enabled[point] and name not in enabled[earlier]]:
            sections[earlier].fail(
                f"{broken[0]} is enabled at {point} but not at {earlier}, whose state it reads, so kube-scheduler "
                f"would fail its attempts to place pods. Enable it at {earlier}, or disable it under {MULTI_POINT}"
            )
