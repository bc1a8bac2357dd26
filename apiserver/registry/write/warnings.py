"""Warnings about settings that are accepted here but do not do what they do upstream."""

from apiserver.model.objects import Obj
from apiserver.registry.extension import NO_EXTENSION, Extension
from apiserver.registry.kinds import strategies_with


def idle_settings(resource: str, obj: Obj, extension: Extension = NO_EXTENSION) -> tuple[str, ...]:
    """Return a warning for each field of a manifest that has no effect here."""
    strategy = strategies_with(extension).get(resource)
    return strategy.idle_field_warnings(obj) if strategy and strategy.idle_fields else ()
