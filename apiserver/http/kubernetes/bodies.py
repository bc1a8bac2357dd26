"""Reads the body of a write on a standard path, and checks it against the fields of its kind."""

import asyncio
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import DecodeError, Raw, Struct, json

from apiserver.http.kubernetes.encodings import TO_JSON, duplicate_keys, from_yaml
from apiserver.http.kubernetes.paths import group_version
from apiserver.http.protocol import HttpRequest
from apiserver.http.responses import JSON, check_nesting, too_deep, unreadable
from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.input.yaml_text import MAX_DEPTH
from apiserver.model.kinds import PODS, Kind
from apiserver.model.objects import Obj
from apiserver.model.requests import FIELD_MANAGER, PatchType, Request
from apiserver.model.schema.api_types import DELETE_OPTIONS, type_of
from apiserver.model.schema.conformance import (
    Conformed,
    Path,
    WrongTypeError,
    conform,
    conform_operations,
    conform_patch,
    spell,
)
from apiserver.registry.write.tracking import MAX_MANAGER_LENGTH

PATCH_TYPES: dict[str, PatchType] = {
    "application/json-patch+json": "json",
    "application/merge-patch+json": "merge",
    "application/strategic-merge-patch+json": "strategic",
    "application/apply-patch+yaml": "apply",
}
SUBRESOURCE_KINDS = {  # the subresources whose bodies are not of their parent's kind
    "binding": ("v1", "Binding"),
    "eviction": ("policy/v1", "Eviction"),
    "scale": ("autoscaling/v1", "Scale"),
}

_VALIDATIONS = ("", "Ignore", "Strict", "Warn")
_MAX_WARNINGS = 100
_READ_AT_ONCE = 2**17  # bytes; a longer body is read in a thread, so that other requests go on
_SPLIT_BYTES = 2**15  # a body of this length cannot hold too many objects and lists, so its parts can be read apart
_SOUGHT_BYTES = 64  # searching for a whole spec takes longer than decoding the rest
_KEPT_SPECS = 2048
_ANY_NAME = "any"
_POD, _CREATE_POD = type_of("v1", "Pod"), Request("create", PODS)


class _HasSpec(Struct, gc=False):
    spec: Raw


class _Metadata(Struct, gc=False):
    name: str = ""


class _HasName(Struct, gc=False):
    metadata: _Metadata


_find_spec, _find_name = json.Decoder(_HasSpec).decode, json.Decoder(_HasName).decode


class _Body(NamedTuple):
    value: Any
    complaints: list[str]  # about unknown and duplicate fields


async def attach_body(http: HttpRequest, kind: Kind, request: Request, reuses_specs: bool) -> list[str]:
    """Sets the request's body and patch type. Returns the warnings for its sender."""
    media = http.content_type or JSON
    accepted = PATCH_TYPES if request.verb == "patch" else TO_JSON
    data = await http.read()
    if not data and request.verb in ("delete", "deletecollection"):
        return []
    if media not in accepted:
        message = (
            f"the body of the request was in an unknown format - accepted media types include: {', '.join(accepted)}"
        )
        raise ApiError(415, "UnsupportedMediaType", message)
    if (validation := request.options.get("fieldValidation", "")) not in _VALIDATIONS:
        cause = f'Unsupported value: "{validation}": supported values: "", "Ignore", "Strict", "Warn"'
        raise errors.invalid(f"{request.verb.title()}Options.meta.k8s.io", "", "fieldValidation", cause)
    # Owners would double the cost of a pod's life, so a new pod has them only if its client names a manager.
    is_new_pod = request.verb == "create" and request.resource == PODS and not request.subresource
    if request.verb in ("create", "update", "patch") and PATCH_TYPES.get(media) != "apply" and not is_new_pod:
        request.options[FIELD_MANAGER] = request.options.get(FIELD_MANAGER) or _program_of(http)
    request.patch_type = PATCH_TYPES.get(media, "merge")
    if is_new_pod and media == JSON and reuses_specs and (pod := _read_pod(data)):
        request.body = pod
        return []
    arguments = data, media, _type_of_body(kind, request), request
    try:
        body = _read(*arguments) if len(data) <= _READ_AT_ONCE else await asyncio.to_thread(_read, *arguments)
    except WrongTypeError as error:
        raise _refusal(kind, request, str(error)) from None
    except RecursionError:
        raise too_deep() from None
    if body.complaints and validation == "Strict":
        raise _refusal(kind, request, f"strict decoding error: {', '.join(body.complaints)}")
    request.body = body.value
    return [] if validation == "Ignore" else body.complaints


def _program_of(http: HttpRequest) -> str:
    """Name a client that gives no field manager by the start of its User-Agent."""
    name = "".join(filter(str.isprintable, http.headers.get("user-agent", "").partition("/")[0]))
    return name.encode()[:MAX_MANAGER_LENGTH].decode(errors="ignore") or "unknown"


def _type_of_body(kind: Kind, request: Request) -> str | None:
    if request.verb in ("delete", "deletecollection"):
        return DELETE_OPTIONS
    if request.subresource in SUBRESOURCE_KINDS:
        return type_of(*SUBRESOURCE_KINDS[request.subresource])
    return None if kind.definition else type_of(group_version(kind.group, request.version), kind.name)


def _read(data: bytes, media: str, type_: str | None, request: Request) -> _Body:
    if request.verb != "patch":
        data = TO_JSON[media](data)
    elif request.patch_type == "apply":
        data = from_yaml(data)
    try:
        decoded = json.decode(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise unreadable(error) from None
    if data.count(b"{") + data.count(b"[") > MAX_DEPTH:
        check_nesting(decoded)
    value, unknown = _conformed(decoded, type_, request)
    return _Body(value, _warnings("duplicate", duplicate_keys(data, decoded)) + _warnings("unknown", unknown))


def _read_pod(data: bytes) -> Obj | None:
    """Read a new pod, which often differs from an earlier one only in its name. Return None if anything is amiss."""
    if len(data) > _SPLIT_BYTES:
        return None
    try:
        name = _find_name(data).metadata.name
    except (DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if not name:
        return _read_in_parts(data)
    pod = _read_in_parts(data.replace(json.encode(name), json.encode(_ANY_NAME), 1))
    if not pod or pod["metadata"]["name"] != _ANY_NAME:  # the same text may stand earlier in the body
        return None
    return pod | {"metadata": pod["metadata"] | {"name": name}}


@lru_cache(_KEPT_SPECS)
def _read_in_parts(data: bytes) -> Obj | None:
    """Read a pod's spec apart from the rest, as the spec has often been read before."""
    try:
        spec = bytes(_find_spec(data).spec)
    except DecodeError:
        return None
    start = data.find(spec[:_SOUGHT_BYTES])
    if not data.startswith(spec, start):
        return None
    rest, with_spec = _flawless_pod(b"%s{}%s" % (data[:start], data[start + len(spec) :])), _pod_with_spec(spec)
    # If the same bytes stand earlier in the body, the spec is still there.
    return rest | with_spec if rest and with_spec and with_spec["spec"] and rest.get("spec") == {} else None


@lru_cache(_KEPT_SPECS)
def _pod_with_spec(spec: bytes) -> Obj | None:
    return _flawless_pod(b'{"spec":%s}' % spec)


def _flawless_pod(data: bytes) -> Obj | None:
    try:
        body = _read(data, JSON, _POD, _CREATE_POD)
    except (ApiError, WrongTypeError, RecursionError):
        return None
    return None if body.complaints else body.value


def _conformed(decoded: Any, type_: str | None, request: Request) -> Conformed:
    if request.patch_type == "json":
        if not isinstance(decoded, list):
            raise unreadable("a JSON patch is a list of operations")
        return conform_operations(decoded, type_)
    if not isinstance(decoded, dict):
        raise unreadable("expected an object")
    if request.verb == "patch":
        conformed = conform_patch(decoded, type_)
        # An apply is refused for an unknown field, whatever validation it asks for.
        return Conformed(decoded, []) if request.patch_type == "apply" else conformed
    return conform(decoded, type_)


def _warnings(fault: str, paths: list[Path]) -> list[str]:
    return [f"{fault} field {json.encode(spell(path)[:256]).decode()}" for path in paths[:_MAX_WARNINGS]]


def _refusal(kind: Kind, request: Request, cause: str) -> ApiError:
    if request.verb == "patch" and request.patch_type != "apply":
        return errors.invalid(kind.name, request.name, "patch", f"Invalid value: {cause}")
    name = SUBRESOURCE_KINDS[request.subresource][1] if request.subresource in SUBRESOURCE_KINDS else kind.name
    return errors.bad_request(f'{name} in version "{request.version}" cannot be handled as a {name}: {cause}')
