"""OpenAPI, made from the field table: enough for kubectl to work out patches, validate and explain."""

from apiserver.http.kubernetes.bodies import PATCH_TYPES
from apiserver.http.kubernetes.discovery import GIT_VERSION, root_of
from apiserver.http.kubernetes.paths import group_version
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import JSON, json_response
from apiserver.model import errors
from apiserver.model.kinds import Kind, Kinds
from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import LIST, MAP, OBJECT_META, Member, is_message, members, type_of

_INFO = {"title": "Kubernetes", "version": GIT_VERSION}
_GVK = "x-kubernetes-group-version-kind"
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_SCALARS: dict[str, Obj] = {
    "string": {"type": "string"},
    "bool": {"type": "boolean"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "bytes": {"type": "string", "format": "byte"},
    "time": {"type": "string", "format": "date-time"},
    "microTime": {"type": "string", "format": "date-time"},
    "quantity": {"oneOf": [{"type": "string"}, {"type": "number"}]},
    "intOrString": {"oneOf": [{"type": "integer"}, {"type": "string"}], "format": "int-or-string"},
}
_WRITE_OPTIONS = [
    {"name": name, "in": "query", "schema": {"type": "string"}}
    for name in ("dryRun", "fieldManager", "fieldValidation")
]
# kubectl reads version 2 to validate a List by itself. With no definitions there, it leaves that to the server.
_V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
_EMPTY_V2 = b"\x0a\x032.0"  # a Document whose field 1, `swagger`, is "2.0"


def respond(http: HttpRequest, kinds: Kinds) -> HttpResponse:
    page = http.path.removeprefix("/openapi/").rstrip("/")
    if page == "v2":
        if "protobuf" in http.headers.get("accept", ""):
            return HttpResponse(_EMPTY_V2, _V2_PROTOBUF)
        return json_response({"swagger": "2.0", "info": _INFO, "paths": {}, "definitions": {}})
    pages: dict[str, list[tuple[Kind, str]]] = {}
    for kind in kinds.values():
        for version in kind.versions:
            pages.setdefault(root_of(kind.group, version), []).append((kind, version))
    if page == "v3":
        return json_response({"paths": {root: {"serverRelativeURL": f"/openapi/v3/{root}"} for root in pages}})
    if not page.startswith("v3/") or page[3:] not in pages:
        raise errors.no_such_route()
    document = _Document()
    for kind, version in pages[page[3:]]:
        document.add(kind, version)
    components = {"schemas": document.schemas}
    return json_response({"openapi": "3.0.0", "info": _INFO, "paths": document.paths, "components": components})


class _Document:
    """The OpenAPI document of one group and version."""

    def __init__(self) -> None:
        self.paths: Obj = {}
        self.schemas: dict[str, Obj] = {}

    def add(self, kind: Kind, version: str) -> None:
        identity = {"group": kind.group, "version": version, "kind": kind.name}
        type_ = None if kind.definition else type_of(group_version(kind.group, version), kind.name)
        name = self._message(type_) if type_ else self._custom(kind, version)
        self.schemas[name][_GVK] = [identity]
        content = {JSON: {"schema": _reference(name)}}
        patches = [media for media, patch in PATCH_TYPES.items() if type_ or patch != "strategic"]

        def operation(action: str, body: Obj | None = None) -> Obj:
            answer = {"description": "OK"} | ({} if action in ("list", "delete") else {"content": content})
            sent = {"parameters": _WRITE_OPTIONS, "requestBody": {"content": body, "required": True}} if body else {}
            return {**sent, "responses": {"200": answer}, "x-kubernetes-action": action, _GVK: identity}

        scope = ["namespace"] if kind.namespaced else []
        path = f"/{root_of(kind.group, version)}{'/namespaces/{namespace}' if scope else ''}/{kind.plural}"
        self.paths[path] = {"get": operation("list"), "post": operation("post", content), **_in_path(scope)}
        self.paths[path + "/{name}"] = {
            "get": operation("get"),
            "put": operation("put", content),
            "patch": operation("patch", {media: {"schema": {"type": "object"}} for media in patches}),
            "delete": operation("delete"),
            **_in_path([*scope, "name"]),
        }

    def _custom(self, kind: Kind, version: str) -> str:
        versions = kind.definition["spec"]["versions"] if kind.definition else ()
        given = next((each.get("schema") for each in versions if each["name"] == version), None) or {}
        schema: Obj = given.get("openAPIV3Schema") or _ANYTHING
        standard = {"apiVersion": _SCALARS["string"], "kind": _SCALARS["string"], "metadata": self._type(OBJECT_META)}
        name = ".".join([*reversed(kind.group.split(".")), version, kind.name])
        self.schemas[name] = {**schema, "properties": {**(schema.get("properties") or {}), **standard}}
        return name

    def _message(self, type_: str) -> str:
        home = "io.k8s.apimachinery.pkg.apis" if type_.startswith("meta/") else "io.k8s.api"
        if (name := f"{home}.{type_.replace('/', '.')}") not in self.schemas:
            properties = {key: self._member(member) for key, member in members(type_).items()}
            self.schemas[name] = {"type": "object", "properties": properties}
        return name

    def _member(self, member: Member) -> Obj:
        patching = {
            "x-kubernetes-patch-strategy": member.patch_strategy,
            "x-kubernetes-patch-merge-key": member.merge_key,
        }
        return self._type(member.type) | {key: value for key, value in patching.items() if value}

    def _type(self, type_: str) -> Obj:
        if type_.startswith(LIST):
            return {"type": "array", "items": self._type(type_[2:])}
        if type_.startswith(MAP):
            return {"type": "object", "additionalProperties": self._type(type_[2:])}
        return {"allOf": [_reference(self._message(type_))]} if is_message(type_) else _SCALARS.get(type_, _ANYTHING)


def _reference(name: str) -> Obj:
    return {"$ref": f"#/components/schemas/{name}"}


def _in_path(names: list[str]) -> Obj:
    return {
        "parameters": [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names]
    }
