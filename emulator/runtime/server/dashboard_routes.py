"""The dashboard's routes on the API server. They have the same access checks as all other routes."""

import asyncio
from collections.abc import Callable

from aiohttp import web

from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj
from apiserver.model.wire.framing import DASHBOARD
from apiserver.registry.registry import Registry
from emulator.scenario.installed import AddOns
from emulator.spec.result import Result

_SECTIONS = f"{DASHBOARD}/sections"
_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}


def dashboard_routes(registry: Registry, glance: Callable[[], Result], add_ons: AddOns) -> list[web.RouteDef]:
    """Return the routes. `glance` gives the run's result so far."""

    async def serve(http: web.Request) -> web.Response:
        pods = list(registry.cache.objects(PODS).values())
        # The charts are drawn in a thread, so that the API goes on serving meanwhile.
        html = await asyncio.to_thread(_draw, glance(), pods, add_ons, http.path == _SECTIONS)
        return web.Response(text=html, content_type="text/html", headers=_HEADERS)

    return [web.get(path, serve) for path in (DASHBOARD, f"{DASHBOARD}/", _SECTIONS)]


def _draw(result: Result, pods: list[Obj], add_ons: AddOns, sections_only: bool) -> str:
    from emulator.report import dashboard, page  # these are slow to import, and most runs never show the dashboard

    sections = dashboard.dashboard_sections(result, pods, add_ons.meters, add_ons.sections)
    return page.render_sections(sections) if sections_only else page.render_page("live cluster", sections, _SECTIONS)
