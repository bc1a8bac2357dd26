"""A page: sections of text, tables and charts, rendered to HTML that needs no network."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, to_builtins

from apiserver.model.objects import Obj
from emulator.measure.finding import Finding
from emulator.spec.result import Result

if TYPE_CHECKING:
    from jinja2 import Environment

    from emulator.report.explorer.contents import SweepContents

_FINDINGS_SHOWN = 5
_MOST_BYTES = 9_800_000  # of a page
_BYTES_AROUND_A_RUN = 1000  # the markup that says how much of a run or a sweep the page holds
_LEAST_FOR_PODS = 500_000  # bytes; the charts of very many runs may fill a page by themselves
_EXPLORER_SCRIPTS = (
    *("elements", "runs", "selections", "timelines", "subjects", "lists", "search", "sweeps", "entries", "panel"),
)


class Table(Struct, frozen=True):
    """A table of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    colours: Sequence[str] = ()  # of the columns after the first
    numeric: bool = True
    labels: int = 1  # so many columns name a row, and the first two of them stay in view
    title: str = ""
    caption: str = ""


class Section(Struct, frozen=True):
    """A titled part of a page. A section without findings, points, tables or charts is left out."""

    title: str
    caption: str = ""
    points: Sequence[str] = ()  # the lines after a point's first line form a list under the point
    tables: Sequence[Table] = ()
    charts: Sequence[Obj] = ()
    findings: Sequence[Finding] = ()  # worst first; those after the first few are folded away
    explored: Mapping[str, Result] = {}  # the runs whose pods can be looked up; only a saved page shows these
    # Gives a sweep's runs, for the sweep's name, the room in bytes, and whether the page is thorough.
    swept: "Callable[[str, int, bool], SweepContents] | None" = None
    sweep: str = ""  # the name of the sweep that the section belongs to, if the page has more than that sweep

    def __bool__(self) -> bool:
        return bool(self.findings or self.points or self.tables or self.charts or self.swept)

    def folded_findings(self) -> tuple[list[Finding], list[Finding]]:
        """Return the findings that are shown, and those to be opened. A single one is not worth folding away."""
        placed = list(enumerate(self.findings))
        more = {place: each for place, each in placed if place >= _FINDINGS_SHOWN and not each.is_pinned}
        more = more if len(more) > 1 else {}
        return [each for place, each in placed if place not in more], list(more.values())


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader  # a run that draws no page does not pay for the import

    environment = Environment(
        loader=PackageLoader(__package__, "assets"), autoescape=True, trim_blocks=True, optimized=False
    )
    environment.filters["plain"] = to_builtins
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render_page(title: str, sections: Sequence[Section], is_thorough: bool = False) -> str:
    """Return the page. A thorough one takes longer, and holds the stories of more pods.

    Raises InputError if a table of pods is not as schedlab saved it.
    """
    template, shown = _templates().get_template("page.html"), [each for each in sections if each or each.explored]
    styles = [_asset("assets/page.css")]
    scripts = [plotly_script(), _asset("assets/faults.js"), _asset("assets/page.js")]
    results = next((each.explored for each in shown if each.explored), {})
    sweeps = {each.sweep: each.swept for each in shown if each.swept}
    if not (results or sweeps):
        return template.render(title=title, sections=shown, styles=styles, scripts=scripts)
    from emulator.report.explorer.runs import explorer_contents  # the dashboard tells no stories

    styles.append(_asset("explorer/assets/explorer.css"))
    scripts += [_asset(f"explorer/assets/{name}.js") for name in _EXPLORER_SCRIPTS]
    frame = {"title": title, "sections": shown, "styles": styles, "explores": True}
    size = len(template.render(frame).encode()) + sum(map(len, scripts))
    size += _BYTES_AROUND_A_RUN * (1 + len(results) + len(sweeps))
    room = max(_LEAST_FOR_PODS, _MOST_BYTES - size) // (bool(results) + len(sweeps))
    explored = explorer_contents(results, [found for each in shown for found in each.findings], room, is_thorough)
    swept = {name: contents(name, room, is_thorough) for name, contents in sweeps.items()}
    held = [*explored, *(run for each in swept.values() for run in each.runs)]
    return template.render(frame, scripts=scripts, explored=explored, swept=swept, held=held)


def _asset(path: str) -> str:
    return (Path(__file__).parent / path).read_text(encoding="utf-8")


def plotly_script() -> str:
    """Return Plotly's JavaScript. The Python package is located but not imported, as nothing else of it is used."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
