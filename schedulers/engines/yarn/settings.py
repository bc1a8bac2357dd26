"""Reads the `config` of the yarn engine, in the CapacityScheduler's form or in YuniKorn's."""

import re
from dataclasses import replace
from math import inf

from apiserver.model.input.documents import unwrapped
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.input.yaml_text import documents_in
from schedulers.engine import ConfigSource
from schedulers.engines.batch.keys import Keys, text_of, warn_of_repeats, warn_of_unread
from schedulers.engines.batch.plugins import read_plugins
from schedulers.engines.yarn.capacity_xml import properties_in, read_capacity_scheduler
from schedulers.engines.yarn.queues import Queue, YarnSettings
from schedulers.engines.yarn.yunikorn import read_yunikorn

_RESOURCES = ("cpu", "memory", "ephemeral-storage", "pods")


def read_settings(source: ConfigSource) -> YarnSettings:
    config = source.config
    parts = config.entries() if isinstance(config.value, list) else [config]
    keys = Keys((pair for part in parts for pair in _pairs(part, source)), config)
    read = [keys]
    is_yunikorn = keys["partitions"].given or keys["queues"].given
    settings = read_yunikorn(keys, read) if is_yunikorn else read_capacity_scheduler(keys)
    plugins = read_plugins(keys["plugins"], source.folder)
    warn_of_unread(source, (key for each in read for key in each.unread()))
    warn_of_repeats(source, read)
    for queue in settings.root.walk():
        _warn_of_idle_limits(source, queue, "vcore" if is_yunikorn else "vcores")
    has_tree = is_yunikorn or any(key.endswith(".queues") for key, _ in keys.items())
    return replace(settings, plugins=plugins, takes_any_queue=not has_tree)


def _warn_of_idle_limits(source: ConfigSource, queue: Queue, cpu: str) -> None:
    """Warn of a queue's limits that have no effect. `cpu` is this form of configuration's name for CPU."""
    rules = queue.rules
    amounts = (rules.guaranteed, rules.maximum, *(limit.resources for limit in rules.user_limits))
    for name in (name for each in amounts if isinstance(each, dict) for name in each):
        if name not in _RESOURCES and "/" not in name and not name.startswith("hugepages-"):
            hint = suggestion(name, (cpu, *_RESOURCES[1:], "nvidia.com/gpu"))
            source.warn(source.config, f"queue {queue.path}: {name!r} is not a resource, and has no effect. {hint}")
    for limit in rules.user_limits:
        if not limit.users:
            source.warn(source.config, f'queue {queue.path}: a limit has no effect without `users`. "*" is each user')
        elif not limit.resources and limit.applications == inf:
            source.warn(source.config, f"queue {queue.path}: a limit needs `maxresources` or `maxapplications` to act")


def _pairs(part: Field, source: ConfigSource) -> list[tuple[str, Field]]:
    if part.given and not isinstance(part.value, dict):
        text, name, _ = text_of(part, source.folder)
        if re.match(r"\s*<(?!<)", text):  # YAML may begin with <<
            return properties_in(text, name)
        part = _first_document(text, name, source)
    if part["kind"].value == "ConfigMap":
        inner = part["data"]["queues.yaml"]
        part = _first_document(inner.text(), inner.place, source)
    return list(part.items())


def _first_document(text: str, name: str, source: ConfigSource) -> Field:
    documents = documents_in(text, name)
    first, *others = list(unwrapped(documents)) or documents or Field(None, name, 1).fail("is empty")
    for other in others[:1]:
        source.warn(other, "has no effect: only the file's first document is read")
    return first
