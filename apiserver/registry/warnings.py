"""Warnings about what is accepted here but will not do what it does upstream."""

from collections.abc import Iterator

from apiserver.client.outbound import allowed_hosts, why_not_allowed
from apiserver.model import kinds
from apiserver.model.add_ons.autoscalers import idle_fields
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj

_MAKE_PODS_UPSTREAM = (kinds.CRON_JOBS, kinds.REPLICATION_CONTROLLERS)


def warnings_about(kind: Kind, obj: Obj) -> tuple[str, ...]:
    if kind.resource in _MAKE_PODS_UPSTREAM and not kind.emulated:
        return (f"a {kind.name} is only stored: schedlab makes no pods for it",)
    if kind.resource in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS):
        return tuple(
            f"webhook {hook['name']}: {text}" for hook in obj.get("webhooks", ()) for text in _about_hook(hook)
        )
    return tuple(f"{field} has no effect here" for field in idle_fields(kind.resource, obj))


def _about_hook(hook: Obj) -> Iterator[str]:
    if "url" not in hook["clientConfig"]:
        yield "it is never called, as nothing runs behind a Service. Give clientConfig.url"
    elif refusal := why_not_allowed(hook["clientConfig"]["url"], allowed_hosts()):
        yield refusal
    if "matchConditions" in hook:
        yield "matchConditions are not evaluated, and count as true"
