"""Warnings about what is accepted here but will not do what it does upstream."""

from collections.abc import Iterator

from apiserver.client.outbound import allowed_hosts, why_not_allowed
from apiserver.model import kinds
from apiserver.model.apis import autoscalers, volcano_kinds
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj

_MAKE_PODS_UPSTREAM = (kinds.CRON_JOBS,)
_IDLE_IN_CLAIMS = ("startupTaints", "terminationGracePeriod", "requirements.minValues")
_IDLE_FIELDS = {  # under `spec`
    kinds.STATEFUL_SETS: ("updateStrategy.rollingUpdate.maxUnavailable",),
    autoscalers.NODE_POOLS: tuple(f"template.spec.{name}" for name in _IDLE_IN_CLAIMS),
    autoscalers.NODE_CLAIMS: _IDLE_IN_CLAIMS,
    autoscalers.SCALED_OBJECTS: ("fallback", "advanced.scalingModifiers", "advanced.restoreToOriginalReplicaCount"),
    volcano_kinds.VOLCANO_QUEUES: ("parent", "deserved"),
    volcano_kinds.VOLCANO_JOBS: ("plugins", "volumes"),
}


def warnings_about(kind: Kind, obj: Obj) -> tuple[str, ...]:
    if kind.resource in _MAKE_PODS_UPSTREAM and not kind.emulated:
        return (f"a {kind.name} is only stored: schedlab makes no pods for it",)
    if kind.resource in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS):
        return tuple(
            f"webhook {hook['name']}: {text}" for hook in obj.get("webhooks", ()) for text in _about_hook(hook)
        )
    return idle_settings(kind.resource, obj) if kind.resource in _IDLE_FIELDS else ()


def idle_settings(resource: str, obj: Obj) -> tuple[str, ...]:
    paths = (f"spec.{path}" for path in _IDLE_FIELDS.get(resource, ()))
    return tuple(f"{path} has no effect here" for path in paths if _is_set(obj, path.split(".")))


def _is_set(value: object, steps: list[str]) -> bool:
    """A list stands for each of its entries."""
    if steps and isinstance(value, list):
        return any(_is_set(entry, steps) for entry in value)
    return isinstance(value, dict) and _is_set(value.get(steps[0]), steps[1:]) if steps else bool(value)


def _about_hook(hook: Obj) -> Iterator[str]:
    if "url" not in hook["clientConfig"]:
        yield "it is never called, as nothing runs behind a Service. Give clientConfig.url"
    elif refusal := why_not_allowed(hook["clientConfig"]["url"], allowed_hosts()):
        yield refusal
