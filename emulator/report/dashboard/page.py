"""The dashboard as HTML: the whole page, and the part of it that the open page keeps fetching."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader

from emulator.measure.meter import Meters
from emulator.report.dashboard.faults import faults_panel
from emulator.report.dashboard.history import history_sections
from emulator.report.dashboard.nodes import nodes_panel
from emulator.report.dashboard.pods import pending_panel, running_panel
from emulator.report.dashboard.snapshot import Snapshot
from emulator.report.dashboard.workloads import workloads_panel
from emulator.report.page import plotly_script
from emulator.report.run import DrawSection

_PANELS = (faults_panel, nodes_panel, workloads_panel, pending_panel, running_panel)
_ASSETS = Path(__file__).with_name("assets")
_OF_REPORTS = _ASSETS.parents[1] / "assets"
_STYLES = (_OF_REPORTS / "page.css", _ASSETS / "dashboard.css")
_SCRIPTS = [_OF_REPORTS / "faults.js", *(_ASSETS / name for name in ("update.js", "plots.js", "poll.js"))]

_templates = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, trim_blocks=True)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_PAGE, _CONTENT = _templates.get_template("dashboard.html"), _templates.get_template("content.html")


def render_content(snapshot: Snapshot, meters: Meters, more: Sequence[DrawSection]) -> str:
    """Return the panels and the report so far. `meters` and the sections in `more` come from the add-ons."""
    panels = [panel(snapshot) for panel in _PANELS]
    return _CONTENT.render(panels=panels, sections=history_sections(snapshot, meters, more), now=snapshot.now)


def render_page(content: str, source: str) -> str:
    """Return the whole page, which begins with `content` and fetches newer content from the path `source`."""
    styles, scripts = ([path.read_text(encoding="utf-8") for path in paths] for paths in (_STYLES, _SCRIPTS))
    return _PAGE.render(content=content, source=source, styles=styles, scripts=[plotly_script(), *scripts])
