"""Reads a profile's `pluginConfig`."""

from collections.abc import Collection
from dataclasses import replace
from random import Random

from apiserver.model.input.fields import Field, InputError
from schedulers.cell import Cell
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.decoding import decoded
from schedulers.engines.kube.config.in_tree import EXTENDS, REFUSED_IN_PLUGIN_CONFIG
from schedulers.engines.kube.config.out_of_tree import IDLE_ARGUMENTS
from schedulers.engines.kube.config.plugin_names import PluginNames, removal_of
from schedulers.engines.kube.config.schema import API_VERSION, ARGUMENTS
from schedulers.engines.kube.framework.handle import Handle
from schedulers.extensions import FAILURES, describe, load

FIT = "NodeResourcesFit"


def read_arguments(
    section: Field, names: PluginNames, built: Collection[str], source: ConfigSource
) -> dict[str, Field]:
    """Return the checked arguments of the plugins that are listed or `built`, by name."""
    listed: dict[str, Field] = {}
    seen = set()
    for entry in section.entries():
        if (written := entry["name"].text("")) in REFUSED_IN_PLUGIN_CONFIG:
            entry["name"].fail(removal_of(written))
        name = names.read_if_known(entry["name"])
        if (name or written) in seen:
            entry["name"].fail(f"{name or written} is given twice")
        seen.add(name or written)
        if name:
            listed[name] = _decoded(name, entry["args"], source)
            if name not in built:
                source.warn(entry["name"], "has no effect: this profile does not enable the plugin")
    arguments = dict.fromkeys(built, Field(None, section.source, section.line)) | listed
    for name, args in arguments.items():
        # Upstream checks the values of NodeResourcesFit's arguments only when it builds the plugin.
        if name != FIT or name in built:
            _try_to_build(name, names.sources[name], args)
    return arguments


def _decoded(name: str, args: Field, source: ConfigSource) -> Field:
    if name not in EXTENDS:
        for key in IDLE_ARGUMENTS.get(name, ()) if isinstance(args.value, dict) else ():
            if key in args.value:
                source.warn(args[key], "has no effect here")
                args = replace(args, value={other: each for other, each in args.value.items() if other != key})
        return args
    if name not in ARGUMENTS:
        if args.value:
            source.warn(args, f"has no effect: {name} takes no arguments")
        return Field(None, args.source, args.line)
    args = decoded(args, ARGUMENTS[name])
    args["apiVersion"].choice((API_VERSION,), API_VERSION)
    args["kind"].choice((f"{name}Args",), f"{name}Args")
    if name == "VolumeBinding" and args["shape"].given:
        args["shape"].fail("needs the feature gate StorageCapacityScoring, which is off in kube-scheduler 1.34")
    strategy = args["scoringStrategy"]
    if strategy["requestedToCapacityRatio"].given and strategy["type"].value in ("LeastAllocated", "MostAllocated"):
        source.warn(strategy["requestedToCapacityRatio"], "has no effect unless the type is RequestedToCapacityRatio")
    return args


def _try_to_build(name: str, found: str, args: Field) -> None:
    """Build the plugin once, so that bad arguments fail while the configuration is read."""
    kind = load(found)
    args.only("apiVersion", "kind", *kind.arguments)
    try:
        dict(kind(args, Handle(Cell(), Random(0))).hints())
    except InputError:
        raise
    except FAILURES as error:
        args.fail(f"{name} cannot start: {describe(error)}")
