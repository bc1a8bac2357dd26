"""The rows of the tables that stories are told from, and their reader. docs/reference/tables.md has the columns."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, starmap
from pathlib import Path
from typing import ClassVar, TypeVar

from msgspec import Struct, ValidationError, convert

from apiserver.model.input.fields import InputError
from emulator.saving.csv_text import cell_text
from emulator.saving.table_blocks import Block, DamagedTableError, read_table
from emulator.spec.result import Result


class Row(Struct, gc=False):
    """A row of the file `table`.csv. An empty cell, or a column that an earlier release lacked, gives the default."""

    table: ClassVar[str]


R = TypeVar("R", bound=Row)


class PodRow(Row):
    """A pod."""

    table = "pods"
    namespace: str
    name: str
    created: float
    job: str = ""
    scheduler: str = ""
    node: str = ""
    bound: float | None = None
    started: float | None = None
    finished: float | None = None
    phase: str = ""
    reason: str = ""
    uid: str = ""
    owner: str = ""
    deleted: float | None = None
    wanted: float | None = None
    replaces: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def job_key(self) -> str:
        return f"{self.namespace}/{self.job}"

    @property
    def owner_key(self) -> str:
        return f"{self.namespace}/{self.owner.partition('/')[2]}" if self.owner else self.job_key

    @property
    def grandparent_key(self) -> str:
        """The key of the Deployment or CronJob that has made the pod's owner, if one has."""
        return self.owner_key.rpartition("-")[0]

    @property
    def left(self) -> float | None:
        """When the pod finished, or its deletion began."""
        return self.finished if self.deleted is None else self.deleted


class JobRow(Row):
    """A job."""

    table = "jobs"
    name: str
    submitted: float
    outcome: str
    namespace: str = ""
    workload: str = ""
    attempted: float | None = None
    started: float | None = None
    finished: float | None = None


class WaitRow(Row):
    """A time in which a pod, or some pods that were never created, waited for one cause."""

    table = "waits"
    job: str
    pods: int
    cause: str
    start: float
    end: float
    seconds: float
    uid: str = ""


class AttemptRow(Row):
    """A placement that was sent, or attempts in a row that were refused alike."""

    table = "attempts"
    start: float
    end: float
    count: int
    outcome: str
    scheduler: str = ""
    job: str = ""
    pod: str = ""
    node: str = ""
    message: str = ""


class ConflictRow(Row):
    """A conflict that a pod's placement lost."""

    table = "conflicts"
    time: float
    kind: str
    pod: str
    node: str = ""
    scheduler: str = ""
    winner: str = ""
    rival: str = ""
    view_age: float | None = None
    device: str = ""


class NoticeRow(Row):
    """An Event, or a change in an object's state."""

    table = "notices"
    time: float
    kind: str = ""
    name: str = ""
    reason: str = ""
    by: str = ""
    other: str = ""
    message: str = ""

    @property
    def is_of_a_refused_pod(self) -> bool:
        """Whether it says that the API server has refused a workload's bare pod."""
        return (self.kind, self.reason, self.by) == ("Pod", "FailedCreate", "schedlab")


def has_table(result: Result, kind: type[Row]) -> bool:
    return f"{kind.table}.csv" in result.files


def place_of(result: Result, name: str) -> str:
    """Return a file's path for a message, or its name if it is not on disk."""
    return str(source) if isinstance(source := result.files.get(name), Path) else name


def read_rows(result: Result, kind: type[R], columns: Sequence[str], wanted: Callable[..., object]) -> Iterator[R]:
    """Yield the rows for which `wanted` is true, given their cells in `columns`. Only those rows are parsed."""
    for block in _scan(result, kind):
        for index, line in compress(enumerate(block.lines), starmap(wanted, block.pick(columns))):
            cells = zip(block.header, block.row(index), strict=True)
            given = {name: cell_text(cell) if cell[0] == "'" else cell for name, cell in cells if cell}
            try:
                yield convert(given, kind, strict=False)
            except ValidationError as error:
                raise _not_as_saved(result, kind, line, str(error).replace("$.", "")) from None


def read_cells(result: Result, kind: type[Row], columns: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Return each row's cells in some columns, as text."""
    return chain.from_iterable(block.pick(columns) for block in _scan(result, kind))


def _scan(result: Result, kind: type[Row]) -> Iterator[Block]:
    if not has_table(result, kind):
        return
    with result.open(f"{kind.table}.csv") as file:
        try:
            header, blocks = read_table(file)
            required = kind.__struct_fields__[: len(kind.__struct_fields__) - len(kind.__struct_defaults__)]
            if absent := [name for name in required if name not in header]:
                raise DamagedTableError(1, f"the first line names no column `{absent[0]}`")
            yield from blocks
        except DamagedTableError as error:
            raise _not_as_saved(result, kind, error.line, error.cause) from None


def _not_as_saved(result: Result, kind: type[Row], line: int, cause: str) -> InputError:
    return InputError(f"{place_of(result, f'{kind.table}.csv')}:{line}: is not as schedlab saved it: {cause}")
