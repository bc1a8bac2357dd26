"""Works out the object that a create, an update or a patch asks for."""

from typing import Any

from msgspec import Struct

from apiserver.model import errors
from apiserver.model.core.shape import Shape
from apiserver.model.errors import ApiError, Problem
from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch, object_key
from apiserver.model.requests import Request
from apiserver.registry.admission.namespaces import check_open
from apiserver.registry.ownership.entries import MANAGED_FIELDS, with_entries
from apiserver.registry.read.views import View, view_for
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Strategy
from apiserver.registry.write import decoding
from apiserver.registry.write.deletion import check_preconditions
from apiserver.registry.write.patches import json_patch, strategic_patch
from apiserver.registry.write.tracking import Tracking, check_options, is_tracked

_IGNORED = ("generation", "resourceVersion", "creationTimestamp", "managedFields", "selfLink")
_DELETION = ("deletionTimestamp", "deletionGracePeriodSeconds")
_SET_BY_THE_SERVER = (*_IGNORED, *_DELETION, "uid", "namespace")
_CREATING_PATCHES = ("apply", "upsert")


class Draft(Struct):
    """A write on its way through admission and validation. `old` and `new` are in the stored shape."""

    strategy: Strategy
    kind: Kind
    view: View | None
    request: Request
    old: Obj | None
    new: Obj
    warnings: tuple[str, ...] = ()
    shape: Shape | None = None  # a pod's parsed spec, if it is already known
    is_small: bool = False  # the object is known to be far below the size limit
    is_trusted: bool = False  # a component in the server's process has built the object
    tracking: Tracking | None = None  # if the object has `managedFields`, or is about to get them

    def shown(self, obj: Obj) -> Obj:
        return self.view.outward(obj) if self.view else obj

    def is_current(self, head: Head) -> bool:
        """Tell whether the draft's kind is still served, and the stored object is still the one that was read."""
        if self.request.resource not in head.kinds:
            return False
        return self.request.verb == "create" or head.tables[self.kind.resource].get(key_of(self.new)) is self.old

    @property
    def was_admitted(self) -> bool:
        """Whether the object comes from the dump of a cluster that has admitted it."""
        return self.request.restore and "uid" in self.request.body["metadata"]


def draft_of(head: Head, strategy: Strategy, asked: Kind, request: Request) -> Draft:
    """Work out the object that a request asks for. `strategy` is that of the kind in which `asked` is stored."""
    kind, view = strategy.kind, view_for(asked, request.version, request.subresource)
    if request.options or request.patch_type == "apply":
        check_options(request)
    old = (
        None
        if request.verb == "create"
        else head.tables[kind.resource].get(object_key(request.namespace, request.name))
    )
    if old is None and request.verb != "create" and not _creates(strategy, request):
        raise errors.not_found(asked.resource, request.name)
    draft = Draft(strategy, kind, view, request, old, EMPTY)
    if is_tracked(request, old):
        draft.tracking = Tracking(head, kind, view, request, old)
    if request.verb != "patch":
        revise(head, draft, request.body)
        if old and strategy.needs_resource_version:
            _check_states_version(kind, request)
        return draft
    patched = _patched(draft)
    try:
        revise(head, draft, patched)
    except ApiError as error:
        if error.code == 400 and error.details and request.patch_type not in _CREATING_PATCHES:
            raise errors.invalid("", "", "patch", f"Invalid value: {error.message}") from None
        raise
    return draft


def revise(head: Head, draft: Draft, sent: Any) -> None:
    """Make the draft ask for `sent`, which is in the shape that the client sees."""
    strategy, kind, view, request, old = draft.strategy, draft.kind, draft.view, draft.request, draft.old
    _check_identity(view.shown if view else kind, request, sent)
    if old:
        check_preconditions(kind, old, sent.get("metadata") or EMPTY)
    tracking, sent_entries = draft.tracking, None
    if tracking:
        sent_entries = (sent.get("metadata") or EMPTY).get(MANAGED_FIELDS)
    if view:
        sent = view.inward(decoding.decoded(view.shown, sent), old or EMPTY)
    if old and request.subresource == "status":
        new = _with_status(kind, sent, old)
        if tracking:
            tracking.update(new)
            new = with_entries(new, tracking.entries)
        draft.new = strategy.prepare_status(new, old) if strategy.prepare_status else new
        return
    if not old and kind.has_status and not (request.restore or strategy.keeps_status_on_create):
        sent = {key: value for key, value in sent.items() if key != "status"}
    new = decoding.decoded(kind, sent)
    if strategy.defaults:
        new = strategy.defaults(new)
    if old:
        if request.subresource in strategy.subresources:
            new = strategy.subresources[request.subresource].merge(new, old)
        new = _as_update(kind, new, old)
    else:
        new["metadata"] = _new_metadata(head, strategy, request, new["metadata"])
    if tracking:
        tracking.update(strategy.later_defaults(new) if strategy.later_defaults else new, sent_entries)
        new = with_entries(new, tracking.entries)
    draft.new = strategy.admit(head, request, new, old) if strategy.admit else new


def with_parts_reused(new: Obj, sent: Obj) -> Obj:
    """Put back the sent members that decoding has only copied, as a dump's objects share most of them."""
    reused = {
        name: {key: given[key] if key in given and given[key] == each else each for key, each in part.items()}
        for name, part in new.items()
        if type(part) is dict and type(given := sent.get(name)) is dict
    }
    return new | reused


def _creates(strategy: Strategy, request: Request) -> bool:
    if request.subresource:
        return False
    if request.verb == "patch":
        return request.patch_type in _CREATING_PATCHES
    return strategy.allows_create_on_update


def _patched(draft: Draft) -> Any:
    shown, request = draft.view.shown if draft.view else draft.kind, draft.request
    current = draft.shown(draft.old) if draft.old else {}
    patch, message = request.body, decoding.message_of(shown)
    if request.patch_type == "json":
        return json_patch(current, patch)
    if not isinstance(patch, dict):
        raise errors.bad_request("the patch must be an object")
    if request.patch_type == "apply" and draft.tracking:
        if (patch.get("apiVersion"), patch.get("kind")) != (shown.api_version, shown.name):
            raise errors.bad_request(f"invalid object type: an apply must state {shown.api_version} and {shown.name}")
        return draft.tracking.apply(patch)
    if request.patch_type == "strategic" and shown.definition:
        raise errors.unsupported_media_type(
            "a custom resource takes merge, JSON and apply patches, but no strategic one"
        )
    if request.patch_type == "merge" or shown.definition:
        return merge_patch(current, patch)
    return strategic_patch(current, patch, message or "")


def _check_identity(shown: Kind, request: Request, sent: Any) -> None:
    if not isinstance(sent, dict) or not isinstance(metadata := sent.get("metadata") or {}, dict):
        raise errors.bad_request(f"a {shown.name} and its metadata must be objects")
    if (sent.get("kind") or shown.name) != shown.name:
        raise errors.bad_request(f"{sent['kind']} cannot be handled as a {shown.name}")
    if (sent.get("apiVersion") or shown.api_version) != shown.api_version:
        raise errors.bad_request(
            f"the API version in the data ({sent['apiVersion']}) "
            f"does not match the expected API version ({shown.api_version})"
        )
    if request.verb != "create" and (name := metadata.get("name", "")) != request.name:
        raise errors.bad_request(f"the name of the object ({name}) does not match the name on the URL ({request.name})")
    if request.namespace and (metadata.get("namespace") or request.namespace) != request.namespace:
        raise errors.bad_request(
            "the namespace of the provided object does not match the namespace sent on the request"
        )


def _check_states_version(kind: Kind, request: Request) -> None:
    if not (request.body["metadata"].get("resourceVersion") or request.subresource == "scale"):
        problem = Problem("metadata.resourceVersion", "Invalid value: 0: must be specified for an update")
        raise errors.invalid_for(kind.plural, kind.group, request.name, [problem])


def _new_metadata(head: Head, strategy: Strategy, request: Request, sent: Obj) -> Obj:
    kind, metadata = strategy.kind, {key: value for key, value in sent.items() if key not in _SET_BY_THE_SERVER}
    if kind.namespaced:
        metadata["namespace"] = request.namespace or sent.get("namespace") or "default"
        check_open(head, kind.resource, metadata)
    if request.restore:
        metadata.update((key, sent[key]) for key in ("uid", "generation") if key in sent)
        if "uid" in sent and head.has_uid(kind.resource, sent["uid"]):  # a copy of a stored object gets a new UID
            del metadata["uid"]
        if "creationTimestamp" in sent:  # the virtual clock may be earlier than the dump's
            metadata["creationTimestamp"] = min(sent["creationTimestamp"], head.clock.timestamp())
        if "deletionTimestamp" in sent and strategy.deletion.grace_period and (grace := sent.get(_DELETION[1], 0)) > 0:
            metadata.update(deletionTimestamp=head.clock.timestamp(grace), deletionGracePeriodSeconds=grace)
    return metadata


def _as_update(kind: Kind, new: Obj, old: Obj) -> Obj:
    stored = old["metadata"]
    given = {key: value for key, value in new["metadata"].items() if key not in (*_IGNORED, "namespace")}
    kept = {key: stored[key] for key in _SET_BY_THE_SERVER if key in stored}
    new = {**new, "metadata": given | kept}
    if kind.has_status:
        new.pop("status", None)
        if "status" in old:
            new["status"] = old["status"]
    return new


def _with_status(kind: Kind, sent: Obj, old: Obj) -> Obj:
    """Return the stored object with the sent status. As upstream, a built-in kind takes labels and annotations too."""
    status = decoding.decoded_status(kind, sent.get("status") or {})
    metadata = old["metadata"]
    tags = {key: sent["metadata"].get(key) for key in ("labels", "annotations")}
    if decoding.message_of(kind) and any(metadata.get(key) != value for key, value in tags.items()):
        metadata = {key: value for key, value in metadata.items() if key not in tags}
        metadata |= decoding.decoded(kind, {"metadata": tags})["metadata"]
    return {**old, "metadata": metadata, "status": status}
