"""The dashboard's routes on the API server. They have the same access checks as all other routes."""

import asyncio
import time
from importlib import import_module

from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.routing import Routes
from apiserver.model import errors
from apiserver.model.kinds import NAMESPACES
from apiserver.model.wire.framing import DASHBOARD
from apiserver.registry.registry import Registry
from emulator.runtime.server.measurements import Drawing, Measurements, Measuring
from emulator.runtime.server.result_routes import ResultRoutes

_SECTIONS = f"{DASHBOARD}/sections"
_HTML = "text/html; charset=utf-8"
_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}


class DashboardRoutes:
    """Serves the page and its content. Requests that overlap, as those held up by a pause do, share one drawing."""

    def __init__(self, registry: Registry, results: ResultRoutes, measuring: Measuring) -> None:
        self._registry, self._results, self._measuring = registry, results, measuring
        self._drawing: asyncio.Task[Drawing] | None = None

    def routes(self) -> Routes:
        return {f"GET {DASHBOARD}": self._page, f"GET {DASHBOARD}/": self._page, f"GET {_SECTIONS}": self._content}

    @property
    def _is_starting(self) -> bool:
        """Whether the objects or the figures have yet to be loaded. The cluster would look empty meanwhile."""
        return self._results.is_resuming or not self._registry.cache.objects(NAMESPACES)

    async def _page(self, _: HttpRequest) -> HttpResponse:
        content = "" if self._is_starting else (await self._shared_drawing()).html
        page = await asyncio.to_thread(import_module, "emulator.report.dashboard.page")  # which is slow to import
        html = await asyncio.to_thread(page.render_page, content, _SECTIONS)
        return HttpResponse(html.encode(), _HTML, headers=[*_HEADERS.items()])

    async def _content(self, _: HttpRequest) -> HttpResponse:
        if self._is_starting:
            raise errors.unavailable(self._registry.outage or "the API server is restoring the run's figures")
        html, as_of, cost = await self._shared_drawing()
        timing = {"Schedlab-Age": f"{time.monotonic() - as_of:.3f}", "Schedlab-Cost": f"{cost:.3f}"}
        return HttpResponse(html.encode(), _HTML, headers=[*(_HEADERS | timing).items()])

    async def _shared_drawing(self) -> Drawing:
        if self._drawing is None or self._drawing.done():
            self._drawing = asyncio.create_task(self._draw())
        return await asyncio.shield(self._drawing)

    async def _draw(self) -> Drawing:
        await self._measuring.ask(Measurements.load_dashboard)
        drawing: Drawing = await self._measuring.ask(Measurements.dashboard, self._registry.outage or "")
        return drawing
