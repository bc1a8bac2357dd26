"""The command `schedlab report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Page = Annotated[Path, Option("--out", metavar="FILE", help="The HTML file to write, or its folder.")]


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Runs, comparisons or sweeps that --out saved.")],
    out: Page = Path("report.html"),
) -> None:
    """Set saved results side by side, in one HTML file that works offline."""
    from emulator.addons.built_in import BUILT_IN
    from emulator.api import saving
    from emulator.report.page import render_page
    from emulator.report.saved import sections_from
    from emulator.saving.folder import check_page, save_page
    from emulator.saving.pages import signed
    from emulator.saving.record import REPORT

    sections = sections_from(folders, BUILT_IN.meters, BUILT_IN.sections)
    path = out if out.suffix and not out.is_dir() else out / REPORT
    with saving.checking(path.parent):
        check_page(path)
    page = render_page(", ".join(folder.resolve().name for folder in folders), sections, is_thorough=True)
    with saving.writing(path):
        save_page(path, signed(page))
    print(path)
