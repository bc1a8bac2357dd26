"""Admission webhooks: which of them match a request, and how a webhook is called."""

import base64
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, json

from apiserver.client.clocks.clock import Clock
from apiserver.client.outbound import CallError, post_json
from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.kinds import MUTATING_WEBHOOKS, NAMESPACES, OFFERS, VALIDATING_WEBHOOKS, Kind
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.selectors import label_selector, matches
from apiserver.registry.state.head import Head

CONFIGURATIONS = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)

_USER = {"username": "schedlab", "groups": ["system:masters", "system:authenticated"]}  # the server knows no other user


class Subject(NamedTuple):
    """The write that a webhook is asked about."""

    operation: str  # CREATE, UPDATE or DELETE
    resource: Kind  # as the URL names it
    subresource: str
    shown: Kind  # the kind of `new` and `old`
    namespace: str
    name: str
    new: Obj | None
    old: Obj | None
    dry_run: bool


class _Result(Struct):
    code: int = 0
    message: str = ""
    reason: str = ""


class AdmissionResponse(Struct, rename="camel"):
    """A webhook's answer."""

    uid: str
    allowed: bool = False
    status: _Result | None = None
    patch: bytes | None = None
    patch_type: str | None = None
    warnings: list[str] | None = None


class _AdmissionReview(Struct):
    response: AdmissionResponse


def hooks_on(head: Head, configurations: str, kind: Kind, subresource: str, operation: str) -> list[Obj]:
    """Return the webhooks whose rules match, in the order in which they are called."""
    key = ("webhooks", configurations, kind.resource, subresource, operation)
    if key not in head.derived:
        exempt = kind.resource in (*CONFIGURATIONS, OFFERS)  # a broken webhook must remain removable
        head.derived[key] = [
            hook
            for _, configuration in sorted(head.tables[configurations].items())
            for hook in configuration.get("webhooks", ())
            if "url" in hook["clientConfig"] and not exempt
            if any(_rule_matches(rule, kind, subresource, operation) for rule in hook.get("rules", ()))
        ]
    hooks: list[Obj] = head.derived[key]
    return hooks


def selects(head: Head, hook: Obj, subject: Subject) -> bool:
    objects = [obj for obj in (subject.new, subject.old) if obj]
    if subject.resource.resource == NAMESPACES:
        namespace: Obj | None = objects[0]
    else:
        namespace = head.tables[NAMESPACES].get(subject.namespace)
    if namespace and not _is_selected(hook["namespaceSelector"], namespace):
        return False
    return any(_is_selected(hook["objectSelector"], obj) for obj in objects)


async def ask(clock: Clock, hook: Obj, subject: Subject, uid: str) -> tuple[Any, list[str]]:
    """Call a webhook. Return its JSON patch, if any, and its warnings, or raise ApiError if it refuses the request."""
    client, seconds = hook["clientConfig"], hook["timeoutSeconds"]
    review = _review(hook, subject, uid)
    try:
        authorities = base64.b64decode(client.get("caBundle", "")).decode()
        answer = await clock.offload(partial(post_json, client["url"], review, seconds, authorities))
        response = msgspec.convert(answer, _AdmissionReview).response
        if response.uid != uid:
            raise CallError(f'expected response.uid="{uid}", got "{response.uid}"')
        patch = json.decode(response.patch) if response.patch and response.allowed else None
    except (CallError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        if hook["failurePolicy"] == "Ignore":
            return None, []
        raise failure(hook, f"failed to call webhook: {error}") from None
    if not response.allowed:
        result, denied = response.status or _Result(), errors.WEBHOOK_DENIED.format(hook["name"])
        why = result.message or result.reason
        # A client would resend the request after a 429 or a 503.
        code = result.code if 400 <= result.code < 600 and result.code not in (429, 503) else 400
        raise ApiError(code, result.reason, f"{denied}: {why}" if why else f"{denied} without explanation")
    return patch, response.warnings or []


def failure(hook: Obj, cause: str) -> ApiError:
    return errors.internal(f"{errors.WEBHOOK_FAILED.format(hook['name'])}: {cause}")


def _rule_matches(rule: Obj, kind: Kind, subresource: str, operation: str) -> bool:
    def lists(key: str, *wanted: str) -> bool:
        return any(entry == "*" or entry in wanted for entry in rule[key])

    resources = (entry.partition("/") for entry in rule["resources"])
    return (
        lists("operations", operation)
        and lists("apiGroups", kind.group)
        and lists("apiVersions", *kind.versions)
        and rule["scope"] in ("*", "Namespaced" if kind.namespaced else "Cluster")
        and any(plural in ("*", kind.plural) and sub in ("*", subresource) for plural, _, sub in resources)
    )


def _is_selected(selector: Obj, obj: Obj) -> bool:
    return matches(label_selector(selector), (obj.get("metadata") or EMPTY).get("labels") or EMPTY)


def _review(hook: Obj, subject: Subject, uid: str) -> Obj:
    shown, named = subject.shown, subject.resource
    kind = {"group": shown.group, "version": shown.version, "kind": shown.name}
    resource = {"group": named.group, "version": named.version, "resource": named.plural}
    optional = {"name": subject.name, "namespace": subject.namespace}
    optional |= dict.fromkeys(("subResource", "requestSubResource"), subject.subresource)
    request = {
        "uid": uid,
        **dict.fromkeys(("kind", "requestKind"), kind),
        **dict.fromkeys(("resource", "requestResource"), resource),
        **{key: value for key, value in optional.items() if value},
        "operation": subject.operation,
        "userInfo": _USER,
        "object": subject.new,
        "oldObject": subject.old,
        "dryRun": subject.dry_run,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": f"{subject.operation.capitalize()}Options"},
    }
    version = next(each for each in hook["admissionReviewVersions"] if each in ("v1", "v1beta1"))
    return {"apiVersion": f"admission.k8s.io/{version}", "kind": "AdmissionReview", "request": request}
