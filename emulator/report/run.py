"""A result as the report's sections see it."""

from collections.abc import Callable
from typing import NamedTuple

from emulator.report.charts import Pen
from emulator.report.page import Section
from emulator.spec.result import Result


class Run(NamedTuple):
    """A result, with its name and its line style in the charts."""

    name: str
    result: Result
    pen: Pen

    def rows(self, table: str) -> list[dict[str, str]]:
        """Return the rows of a CSV file, or no rows if the file was not saved."""
        return list(self.result.table(table)) if f"{table}.csv" in self.result.files else []


DrawSection = Callable[[list[Run]], Section]  # an empty section is left out of the page
