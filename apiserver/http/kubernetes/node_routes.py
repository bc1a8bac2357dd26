"""The routes that upstream hands on to kubelets and metrics-server. The registry's readers answer them."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from apiserver.http.protocol import STREAMED, HttpRequest, HttpResponse
from apiserver.http.responses import TEXT, json_response
from apiserver.http.routing import Routes
from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.kinds import NODES, PODS
from apiserver.model.requests import Request
from apiserver.model.use import NODE_METRICS, POD_METRICS
from apiserver.registry.registry import Registry

_METRICS = "/apis/metrics.k8s.io/v1beta1"
_POD = "/api/v1/namespaces/{namespace}/pods/{name}"
_FOLLOW_SECONDS = 0.25
_NO_LIMIT = 2**63


class NodeRoutes:
    """Serves pod logs, cgroup files, the stats summary and the metrics.k8s.io API."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def routes(self) -> Routes:
        readers = {
            f"{_METRICS}/nodes": (NODE_METRICS, ""),
            f"{_METRICS}/nodes/{{name}}": (NODE_METRICS, ""),
            f"{_METRICS}/pods": (POD_METRICS, ""),
            f"{_METRICS}/namespaces/{{namespace}}/pods": (POD_METRICS, ""),
            f"{_METRICS}/namespaces/{{namespace}}/pods/{{name}}": (POD_METRICS, ""),
            "/api/v1/nodes/{name}/proxy/stats/summary": (NODES, "stats"),
            "/api/v1/nodes/{name}/proxy/stats/summary/": (NODES, "stats"),
            f"{_POD}/cgroups": (PODS, "cgroups"),
        }
        as_json = {f"GET {path}": partial(self._json, *reader) for path, reader in readers.items()}
        return {**as_json, f"GET {_POD}/log": self._log}

    async def _read(
        self, resource: str, subresource: str, http: HttpRequest, namespace: str = "", name: str = ""
    ) -> Any:
        request = Request("get" if name else "list", resource, namespace, name, None, subresource, dict(http.query))
        (reply,) = await self._registry.handle([request])
        return reply.result()

    async def _json(self, resource: str, subresource: str, http: HttpRequest, **names: str) -> HttpResponse:
        if _flag(http, "watch"):
            raise errors.not_allowed()
        return json_response(await self._read(resource, subresource, http, **names))

    async def _log(self, http: HttpRequest, **names: str) -> HttpResponse:
        tail, room = _count(http, "tailLines"), _count(http, "limitBytes")
        log = await self._read(PODS, "log", http, **names)
        run, seen = log["run"], log["lines"][: max(0, len(log["lines"]) - tail)]
        http.begin_stream(TEXT)
        with suppress(ApiError):  # the pod is gone
            while log["run"] == run:
                new = [line for line in log["lines"] if line not in seen]
                text = "".join(f"{time} {line}\n" if _flag(http, "timestamps") else f"{line}\n" for time, line in new)
                await http.write(chunk := text.encode()[:room])
                seen, room = seen + new, room - len(chunk)
                if not (_flag(http, "follow") and log["running"] and room):
                    break
                await asyncio.sleep(_FOLLOW_SECONDS)
                log = await self._read(PODS, "log", http, **names)
        return STREAMED


def _flag(http: HttpRequest, parameter: str) -> bool:
    return http.query.get(parameter, "").lower() in ("true", "1")


def _count(http: HttpRequest, parameter: str) -> int:
    text = http.query.get(parameter)
    if text is not None and not (text.isdecimal() and len(text) < 19):
        raise errors.bad_request(f"{parameter} must be a whole number, not {text!r}")
    return _NO_LIMIT if text is None else int(text)
