"""What a method and a path under /api or /apis ask for."""

import re
from functools import lru_cache
from typing import NamedTuple

from apiserver.http.protocol import HttpRequest
from apiserver.model import errors
from apiserver.model.kinds import PODS, Kind, Kinds
from apiserver.model.requests import Request, Verb

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)(?P<watch>/watch)?"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/(?:status|finalize)/?$)(?=/.))?"
    r"/(?P<plural>[^/.]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+))?)?/?"
)
_VERBS: dict[tuple[str, bool], Verb] = {  # by method, and whether the path names one object
    ("GET", False): "list",
    ("POST", False): "create",
    ("DELETE", False): "deletecollection",
    ("GET", True): "get",
    ("POST", True): "create",
    ("PUT", True): "update",
    ("PATCH", True): "patch",
    ("DELETE", True): "delete",
}
LONGEST_CACHED_PATH = 512  # a longer one is parsed each time, so that clients cannot fill the memory
_NEED_A_PROCESS = ("attach", "exec", "portforward", "proxy")


class Route(NamedTuple):
    """The kind and the request that an HTTP request's method and path stand for."""

    kind: Kind
    request: Request  # without its body
    watch: bool


def route(http: HttpRequest, kinds: Kinds) -> Route | None:
    """Parse the method and the path. Return None if the path names no resource."""
    if not (parts := (_parts if len(http.path) <= LONGEST_CACHED_PATH else _parts.__wrapped__)(http.path)):
        return None
    group, version, in_path_watch, namespace, plural, name, subresource = parts
    if plural == "bindings" and namespace and not (group or name):
        if http.method != "POST":
            raise errors.not_allowed()
        plural, subresource = PODS, "binding"  # the body names the pod
    kind = kinds.get(f"{plural}.{group}" if group else plural)
    if plural == PODS and subresource in _NEED_A_PROCESS:
        raise errors.bad_request(
            f"{subresource} is not emulated: a container here is a timer, with no process behind it"
        )
    if kind is None or version not in kind.versions or (subresource and subresource not in kind.subresources):
        raise errors.no_such_route()
    if (namespace and not kind.namespaced) or (name and kind.namespaced and not namespace):
        raise errors.no_such_route()
    verb = _VERBS.get((http.method, bool(name)))
    if verb is None or (verb == "create" and name and not subresource):
        raise errors.not_allowed()
    if verb != "list" and kind.namespaced and not namespace:
        raise errors.not_allowed()
    options = dict(http.query)
    request = Request(verb, kind.resource, namespace, name, None, subresource, options, version=version)
    if in_path_watch:
        return Route(kind, _as_watch(request), True)
    return Route(kind, request, verb == "list" and is_set(request, "watch"))


@lru_cache(256)
def _parts(path: str) -> tuple[str, ...]:
    return match.groups("") if (match := _PATH.fullmatch(path)) else ()


def group_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version


def is_set(request: Request, option: str) -> bool:
    """Whether a query flag is set. As upstream reads it, anything but 0 and false sets it."""
    return request.options.get(option, "false").lower() not in ("0", "false")


def whole_number(request: Request, option: str) -> int:
    text = request.options.get(option) or "0"
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise errors.bad_request(f"{option} must be a whole number, not {text!r}")
    return int(text)


def _as_watch(request: Request) -> Request:
    """Convert a request in the older form, /api/v1/watch/…, which can name one object, to a list to watch."""
    if request.verb not in ("get", "list") or request.subresource:
        raise errors.not_allowed()
    if request.name:
        terms = filter(None, (request.options.get("fieldSelector"), f"metadata.name={request.name}"))
        request.options["fieldSelector"] = ",".join(terms)
    request.verb, request.name = "list", ""
    return request
