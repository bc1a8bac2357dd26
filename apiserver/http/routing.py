"""Finds the handler of a request by its method and path."""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from urllib.parse import unquote

from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.model import errors

Handler = Callable[[HttpRequest], Awaitable[HttpResponse]]
_HandlerOfNames = Callable[..., Awaitable[HttpResponse]]
# By method and path, as in "GET /nodes/{name}". A handler gets the part of the path in braces as a keyword argument.
Routes = Mapping[str, _HandlerOfNames]

ANY = "*"  # the route of every request that has no other


class Router:
    """A server's routes. HEAD goes where GET does."""

    def __init__(self, routes: Routes) -> None:
        self._plain: dict[tuple[str, str], Handler] = {}
        self._patterns: dict[str, list[tuple[re.Pattern[str], _HandlerOfNames]]] = {}
        self._otherwise = routes.get(ANY, self._refuse)
        for route, handler in routes.items():
            method, _, path = route.partition(" ")
            if "{" in path:
                pattern = re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(path)))
                self._patterns.setdefault(method, []).append((pattern, handler))
            elif path:
                self._plain[method, path] = handler

    def handler_of(self, http: HttpRequest) -> Handler:
        method = "GET" if http.method == "HEAD" else http.method
        if handler := self._plain.get((method, http.path)):
            return handler
        for pattern, of_names in self._patterns.get(method, ()):
            if match := pattern.fullmatch(http.raw_path):  # an escaped slash is part of a name
                return partial(of_names, **{key: unquote(name) for key, name in match.groupdict().items()})
        return self._otherwise if http.path.startswith("/") else self._refuse

    async def _refuse(self, http: HttpRequest) -> HttpResponse:
        raise errors.not_allowed() if any(path == http.path for _, path in self._plain) else errors.no_such_route()
