"""Finds the handler of a request by its method and path."""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from aiohttp import hdrs, web

from apiserver.model import errors

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
# By method and path, as in "GET /nodes/{name}". A handler gets the part of the path in braces as a keyword argument.
Routes = Mapping[str, Callable[..., Awaitable[web.StreamResponse]]]

ANY = "*"  # the route of every request that has no other


class Router:
    """A server's routes. HEAD goes where GET does."""

    def __init__(self, routes: Routes) -> None:
        self._plain = {route: handler for route, handler in routes.items() if "{" not in route}
        self._patterns: dict[str, list[tuple[re.Pattern[str], Callable[..., Awaitable[web.StreamResponse]]]]] = {}
        self._otherwise = routes.get(ANY, _no_such_route)
        for route in routes.keys() - self._plain.keys():
            method, path = route.split()
            pattern = re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(path)))
            self._patterns.setdefault(method, []).append((pattern, routes[route]))

    def handler_of(self, http: web.Request) -> Handler:
        method = hdrs.METH_GET if http.method == hdrs.METH_HEAD else http.method
        if handler := self._plain.get(f"{method} {http.path}"):
            return handler
        for pattern, handler in self._patterns.get(method, ()):
            if match := pattern.fullmatch(http.path):
                return partial(handler, **match.groupdict())
        return self._otherwise


async def _no_such_route(_: web.Request) -> web.StreamResponse:
    raise errors.no_such_route()
