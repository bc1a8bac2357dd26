"""The standard paths under /api and /apis."""

import re

from aiohttp import web

from apiserver.http.responses import JSON, json_response, read_body
from apiserver.http.watches import WatchStream, json_lines
from apiserver.model import errors
from apiserver.model.change import Change
from apiserver.model.errors import ApiError
from apiserver.model.kinds import KINDS
from apiserver.model.objects import key_of
from apiserver.model.requests import Request, Verb
from apiserver.registry.filters import Filter
from apiserver.registry.registry import Registry

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/status/?$)(?=/.))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+))?)?/?"
)
_VERBS: dict[tuple[str, bool], Verb] = {  # by method, and whether the path names one object
    ("GET", False): "list",
    ("POST", False): "create",
    ("GET", True): "get",
    ("POST", True): "create",
    ("PUT", True): "update",
    ("PATCH", True): "patch",
    ("DELETE", True): "delete",
}
_MERGE_PATCH = "application/merge-patch+json"


class KubernetesRoutes:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    async def handle(self, http: web.Request) -> web.StreamResponse:
        request = _route(http)
        if request.verb == "list" and http.query.get("watch", "").lower() in ("1", "true"):
            return await self._watch(http, request)
        if request.verb == "patch" and http.content_type != _MERGE_PATCH:
            raise ApiError(415, "UnsupportedMediaType", f"the accepted patch type is {_MERGE_PATCH}")
        if request.verb in ("create", "update", "patch") or (request.verb == "delete" and http.body_exists):
            request.body = await read_body(http)
        if request.verb == "delete" and "gracePeriodSeconds" in http.query:
            request.body = {**(request.body or {}), "gracePeriodSeconds": _number(http, "gracePeriodSeconds")}
        (reply,) = await self._registry.handle([request])
        if request.verb == "list" and reply.ok:
            reply.body["items"].sort(key=key_of)
        return json_response(reply.body, reply.code)

    async def _watch(self, http: web.Request, request: Request) -> web.StreamResponse:
        cache, stream = self._registry.cache, WatchStream(json_lines)
        wanted, version = Filter.parse(request.options, request.namespace), _number(http, "resourceVersion")
        if not version:  # a watch from nowhere begins with what there is
            version = cache.version
            existing = cache.objects(request.resource).items()
            added = [Change("ADDED", request.resource, key, obj, version) for key, obj in existing]
            stream.deliver(wanted.narrow(added) if wanted else added)
        try:
            unsubscribe = cache.subscribe(request.resource, version, wanted, stream)
        except ApiError as error:  # upstream reports this inside a 200
            response = json_response({"type": "ERROR", "object": error.status()})
            return web.Response(body=bytes(response.body) + b"\n", content_type=JSON)  # type: ignore[arg-type]
        try:
            return await stream.respond(http, JSON, _number(http, "timeoutSeconds") or None)
        finally:
            unsubscribe()


def _route(http: web.Request) -> Request:
    match = _PATH.fullmatch(http.path)
    if not match:
        raise errors.no_such_route()
    kind = KINDS.get(f"{match['plural']}.{match['group']}" if match["group"] else match["plural"])
    if kind is None or kind.version != match["version"] or (match["namespace"] and not kind.namespaced):
        raise errors.no_such_route()
    verb = _VERBS.get((http.method, bool(match["name"])))
    if verb is None or (verb == "create" and match["name"] and not match["subresource"]):
        raise errors.not_allowed()
    namespace, name, subresource = (match[part] or "" for part in ("namespace", "name", "subresource"))
    if verb == "get" and subresource not in ("", "status"):
        raise errors.no_such_route()
    return Request(verb, kind.resource, namespace, name, None, subresource, dict(http.query))


def _number(http: web.Request, parameter: str) -> int:
    text = http.query.get(parameter) or "0"
    if not (text.isdecimal() and len(text) < 20):
        raise errors.bad_request(f"{parameter} must be a whole number, not {text!r}")
    return int(text)
