"""A page: sections of text, tables and charts, rendered to HTML that needs no network."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from apiserver.model.objects import Obj
from emulator.measure.finding import Finding

if TYPE_CHECKING:
    from jinja2 import Environment

_FINDINGS_SHOWN = 5


class Table(Struct, frozen=True):
    """A table of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    colours: Sequence[str] = ()  # of the columns after the first
    numeric: bool = True


class Section(Struct, frozen=True):
    """A titled part of a page. A section without findings, points, tables or charts is left out."""

    title: str
    caption: str = ""
    points: Sequence[str] = ()  # the lines after a point's first line form a list under the point
    tables: Sequence[Table] = ()
    charts: Sequence[Obj] = ()
    findings: Sequence[Finding] = ()  # worst first; those after the first few are folded away

    def __bool__(self) -> bool:
        return bool(self.findings or self.points or self.tables or self.charts)

    def folded_findings(self) -> tuple[list[Finding], list[Finding]]:
        """Return the findings that are shown, and those to be opened. A single one is not worth folding away."""
        placed = list(enumerate(self.findings))
        more = {place: each for place, each in placed if place >= _FINDINGS_SHOWN and not each.is_pinned}
        more = more if len(more) > 1 else {}
        return [each for place, each in placed if place not in more], list(more.values())


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader  # a run that draws no page does not pay for the import

    environment = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render_page(title: str, sections: Sequence[Section]) -> str:
    assets = Path(__file__).with_name("assets")
    return (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            sections=list(filter(None, sections)),
            style=(assets / "page.css").read_text(encoding="utf-8"),
            scripts=[plotly_script(), (assets / "page.js").read_text(encoding="utf-8")],
        )
    )


def plotly_script() -> str:
    """Return Plotly's JavaScript. The Python package is located but not imported, as nothing else of it is used."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
