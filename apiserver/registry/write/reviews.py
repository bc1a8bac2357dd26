"""Calls the webhooks for a write. Other writes go on meanwhile, so nothing is accepted until all have answered."""

from collections.abc import Callable
from random import Random

from apiserver.model.errors import ApiError
from apiserver.model.kinds import MUTATING_WEBHOOKS, PODS, VALIDATING_WEBHOOKS, Kind
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.values.randomness import new_uid
from apiserver.registry.admission import webhooks
from apiserver.registry.admission.webhooks import CONFIGURATIONS, Subject, hooks_on
from apiserver.registry.read.views import stored_resource, view_for
from apiserver.registry.state.head import Head
from apiserver.registry.write.drafts import Draft, draft_of, revise
from apiserver.registry.write.patches import json_patch
from apiserver.registry.write.verbs import Verbs, is_dry_run

_OPERATIONS = {
    "create": ("CREATE",),
    "update": ("CREATE", "UPDATE"),
    "patch": ("CREATE", "UPDATE"),
    "delete": ("DELETE",),
    "deletecollection": ("DELETE",),
}
_ACTIONS = {"binding": Kind("bindings", "Binding"), "eviction": Kind("evictions.policy", "Eviction")}


def may_need_review(head: Head, batch: list[Request]) -> bool:
    """Tell whether a webhook may match a request of the batch, which may itself configure webhooks."""
    for request in batch if len(batch) > 1 else ():
        if request.resource in CONFIGURATIONS:
            return True
    configured = head.tables[MUTATING_WEBHOOKS] or head.tables[VALIDATING_WEBHOOKS]
    return bool(configured) and any(needs_review(head, request) for request in batch)


def needs_review(head: Head, request: Request) -> bool:
    if request.verb == "commit":
        return any(hooks_on(head, each, head.kinds[PODS], "binding", "CREATE") for each in CONFIGURATIONS)
    kind = head.kinds.get(request.resource)
    if kind is None or request.restore or request.subresource not in ("", *kind.subresources):
        return False
    if request.subresource and (request.verb == "create") != (request.subresource in _ACTIONS):
        return False  # the subresource does not serve this verb
    operations = _OPERATIONS.get(request.verb, ())
    return any(hooks_on(head, each, kind, request.subresource, op) for each in CONFIGURATIONS for op in operations)


class Review:
    """Calls the mutating and then the validating webhooks for one request, and gathers their warnings."""

    def __init__(self, verbs: Verbs, random: Random, kind: Kind, request: Request) -> None:
        self._head, self._verbs, self._random = verbs.head, verbs, random
        self._kind, self._request = kind, request
        self.warnings: tuple[str, ...] = ()

    async def run(self) -> Draft | None:
        """Call the webhooks, which may raise ApiError. For a create, update or patch, return the finished draft."""
        head, kind, request = self._head, self._kind, self._request
        if request.verb == "delete":
            await self._review_deletion(head.get(stored_resource(kind), request.namespace, request.name))
        elif request.verb == "deletecollection":
            for obj in self._verbs.selected(kind, request):
                await self._review_deletion(obj)
        elif kind.resource == PODS and (action := _ACTIONS.get(request.subresource)):
            await self._review_action(action)
        else:
            request = self._verbs.rewritten(request) if request.verb == "create" else request
            return await self._review_draft(draft_of(head, self._verbs.strategy_for(kind), kind, request))
        return None

    async def _review_draft(self, draft: Draft) -> Draft:
        def subject() -> Subject:
            shown, old = draft.view.shown if draft.view else draft.kind, draft.old and draft.shown(draft.old)
            return self._subject("UPDATE" if old else "CREATE", shown, draft.shown(draft.new), old)

        await self._mutate(subject, lambda patched: revise(self._head, draft, patched))
        self._verbs.finish(draft)
        await self._consult(VALIDATING_WEBHOOKS, subject())
        return draft

    async def _review_action(self, action: Kind) -> None:
        def subject() -> Subject:
            body = {"apiVersion": action.api_version, "kind": action.name, **self._request.body}
            return self._subject("CREATE", action, body, None)

        await self._mutate(subject, lambda patched: setattr(self._request, "body", patched))
        await self._consult(VALIDATING_WEBHOOKS, subject())

    async def _review_deletion(self, obj: Obj) -> None:
        view = view_for(self._kind, self._request.version)
        shown, old = (view.shown, view.outward(obj)) if view else (self._kind, obj)
        for configurations in CONFIGURATIONS:
            await self._consult(configurations, self._subject("DELETE", shown, None, old))

    async def _mutate(self, subject: Callable[[], Subject], take: Callable[[Obj], None]) -> None:
        """Call the mutating webhooks. Under `IfNeeded`, a webhook is called again if a later one changed the object."""
        calls = list(self._hooks(MUTATING_WEBHOOKS, subject()))
        left_as: dict[int, Obj | None] = {}
        for hook in calls + [hook for hook in calls if hook["reinvocationPolicy"] == "IfNeeded"]:
            current = subject()
            if left_as.get(id(hook)) == current.new or not webhooks.selects(self._head, hook, current):
                continue
            if patch := await self._ask(hook, current):
                try:
                    take(json_patch(current.new or {}, patch))
                except ApiError as error:
                    raise webhooks.failure(hook, f"its patch cannot be used: {error.message}") from None
            left_as[id(hook)] = subject().new

    async def _consult(self, configurations: str, subject: Subject) -> None:
        for hook in self._hooks(configurations, subject):
            if webhooks.selects(self._head, hook, subject):
                await self._ask(hook, subject)

    def _hooks(self, configurations: str, subject: Subject) -> list[Obj]:
        return hooks_on(self._head, configurations, self._kind, subject.subresource, subject.operation)

    async def _ask(self, hook: Obj, subject: Subject) -> object:
        patch, warnings = await webhooks.ask(self._head.clock, hook, subject, new_uid(self._random))
        self.warnings += tuple(warnings)
        return patch

    def _subject(self, operation: str, shown: Kind, new: Obj | None, old: Obj | None) -> Subject:
        request, metadata = self._request, (new or old or {}).get("metadata") or {}
        named = self._kind._replace(version=request.version or self._kind.version)
        namespace, name = request.namespace or metadata.get("namespace", ""), request.name or metadata.get("name", "")
        return Subject(operation, named, request.subresource, shown, namespace, name, new, old, is_dry_run(request))
