"""Swaps a running scheduler's configuration. It starts with all its configurations, and a ConfigMap selects one."""

from collections.abc import Callable
from typing import Any

from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model.kinds import CONFIG_MAPS
from apiserver.model.objects import EMPTY, Obj

Swaps = dict[str, list[Any]]  # by scheduler: its configurations, the first being the one that it starts with

_NAMESPACE = "kube-system"


def selecting_config_map(scheduler: str, index: int) -> Obj:
    """Return the ConfigMap that selects the scheduler's configuration number `index`."""
    metadata = {"name": _name(scheduler), "namespace": _NAMESPACE}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"index": str(index)}}


async def follow(context: Context, scheduler: str, configs: list[Any], reconfigure: Callable[[Any], None]) -> None:
    """Watch the scheduler's ConfigMap, and call `reconfigure` whenever it selects another of `configs`."""
    in_force = 0

    def changed(_: Obj | None, new: Obj | None) -> None:
        nonlocal in_force
        text = ((new or EMPTY).get("data") or EMPTY).get("index", "")
        index = int(text) if text.isdecimal() and int(text) < len(configs) else 0
        if index != in_force:
            in_force = index
            context.log("switched %s to configuration %s", scheduler, index)
            reconfigure(configs[index])

    mine = {"fieldSelector": f"metadata.name={_name(scheduler)},metadata.namespace={_NAMESPACE}"}
    await Informer(context, CONFIG_MAPS, unparsed, changed, mine).start()


def _name(scheduler: str) -> str:
    return f"schedlab-configuration-{scheduler}"
