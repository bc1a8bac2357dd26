"""The standard paths under /api and /apis, with discovery and OpenAPI."""

from apiserver.http.kubernetes import access_reviews, discovery, openapi
from apiserver.http.kubernetes.bodies import attach_body
from apiserver.http.kubernetes.paths import route
from apiserver.http.kubernetes.presentation import Presenter
from apiserver.http.kubernetes.watch import StandardWatch
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import add_warnings, error_response, failure_response
from apiserver.model import errors, fast_paths
from apiserver.model.errors import ApiError
from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, key_of
from apiserver.model.requests import Reply, Request
from apiserver.registry.registry import Registry


class KubernetesRoutes:
    """The catch-all handler, which turns a standard HTTP request into a request to the registry."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._is_fast = fast_paths.are_on()

    async def handle(self, http: HttpRequest) -> HttpResponse:
        try:
            if http.path == access_reviews.PATH and http.method == "POST":
                return await access_reviews.allow(http)
            if not (found := route(http, self._registry.kinds)):
                return self._describe(http)
            kind, request, watch = found
            presenter = Presenter(http, self._registry.strategy_of(kind), request, self._registry.clock)
            if watch:
                return await StandardWatch(self._registry, request, presenter).respond(http)
            warnings = await complete_request(http, kind, request, self._is_fast)
            (reply,) = await self._registry.handle([request])
            return reply_response(request, reply, presenter, warnings)
        except Exception as error:  # a fault that loses replies loses refusals too
            return failure_response(error)

    def _describe(self, http: HttpRequest) -> HttpResponse:
        describe = openapi.respond if http.path.startswith("/openapi/") else discovery.respond
        response = describe(http, self._registry.kinds)
        if http.method not in ("GET", "HEAD"):
            raise errors.not_allowed()
        return response


async def complete_request(http: HttpRequest, kind: Kind, request: Request, reuses_specs: bool) -> list[str]:
    """Give a write its body, and return the warnings for its sender."""
    warnings = [] if request.verb in ("get", "list") else await attach_body(http, kind, request, reuses_specs)
    if request.subresource == "binding" and not request.name:
        request.name = request.body.get("metadata", EMPTY).get("name", "")
    return warnings


def reply_response(request: Request, reply: Reply, presenter: Presenter, warnings: list[str]) -> HttpResponse:
    if not reply.ok:
        response = error_response(ApiError.from_status(reply.body))
    else:
        if request.verb == "list":
            reply.body["items"].sort(key=key_of)
        response = presenter.response(reply.body, reply.code)
    if warnings or reply.warnings:
        add_warnings(response, [*warnings, *reply.warnings])
    return response
