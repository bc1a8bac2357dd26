"""Turns the keywords of a `Cluster` into overrides of its scenario."""

from collections.abc import Mapping, Sequence
from typing import Any

from apiserver.model.input.fields import InputError
from emulator.api.arguments import Code, plain
from schedulers.engines import engine_class
from schedulers.engines.batch.engine import BatchEngine
from schedulers.engines.kube.engine import KubeEngine
from schedulers.extensions import load
from schedulers.given_code import GIVEN

Plugins = Sequence[Code] | Mapping[Code, Mapping[str, Any] | None]  # a mapping gives each plugin's arguments

NODE_CAPACITY = {"cpu": 4, "memory": "16Gi"}


def overrides_for(nodes: Any, engine: Code | None, config: Any, model: Code | None, replicas: Any) -> dict[str, Any]:
    """Return the overrides. Those about a scheduler are for the scenario's first."""
    pools = plain(nodes, "nodes")
    if type(pools) is int:
        pools = [{"count": pools}] if pools else []
    elif isinstance(pools, dict):
        pools = [pools]
    if isinstance(pools, list):
        pools = [_with_defaults(pool) for pool in pools]
    given = {
        "nodes": pools,
        "schedulers.0.engine": engine,
        "schedulers.0.config": config,
        "schedulers.0.replicas": replicas,
        "concurrency.model": model,
    }
    return {path: value for path, value in given.items() if value is not None}


def config_with(plugins: Plugins, scheduler: Mapping[str, Any]) -> dict[str, Any]:
    """Return the inline `config` of a resolved scheduler, with these plugins enabled beside those that it has."""
    listed = [plugins] if isinstance(plugins, str | type) else plugins
    pairs = listed.items() if isinstance(listed, Mapping) else ((each, None) for each in listed)
    named = {plain(plugin, "plugins"): plain(arguments, "plugins") for plugin, arguments in pairs}
    config, engine = scheduler.get("config") or {}, engine_class(scheduler["engine"])
    if not isinstance(config, dict):
        raise InputError("plugins: cannot be added to a `config` that is a file or a text. Enable them in it")
    if issubclass(engine, BatchEngine) and not any(named.values()):
        return config | {"plugins": [*config.get("plugins", ()), *named]}
    if not issubclass(engine, KubeEngine):
        raise InputError("plugins: is for the kube engine and, without arguments, the batch engines. Use `config`")
    return config | {"profiles": [_enabling(named, profile) for profile in config.get("profiles") or [{}]]}


def _with_defaults(pool: Any) -> Any:
    is_plain = isinstance(pool, dict) and not {"trace", "config"} & pool.keys()
    return {"name": "node", "capacity": NODE_CAPACITY} | pool if is_plain else pool


def _enabling(named: dict[str, Any], profile: dict[str, Any]) -> dict[str, Any]:
    points = dict(profile.get("plugins") or {})
    everywhere = points.get("multiPoint") or {}
    points["multiPoint"] = everywhere | {"enabled": [*everywhere.get("enabled", ()), *({"name": n} for n in named)]}
    for name in named:  # a profile takes only one plugin that sorts the queue
        if name in GIVEN and hasattr(load(name), "sort_key"):
            points["multiPoint"]["disabled"] = [*everywhere.get("disabled", ()), {"name": "PrioritySort"}]
    arguments = [{"name": name, "args": given} for name, given in named.items() if given]
    return profile | {"plugins": points, "pluginConfig": [*profile.get("pluginConfig", ()), *arguments]}
