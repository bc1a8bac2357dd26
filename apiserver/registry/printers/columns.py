"""The definition of a column, and the kinds of cell that many kinds share."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from apiserver.model.objects import EMPTY, Labels, Obj, condition_of, parse_timestamp

NONE, UNKNOWN = "<none>", "<unknown>"

_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNITS = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
_PRECISIONS = (  # a duration below the given number of seconds is printed in the given units
    (2 * _MINUTE, (1,)),
    (10 * _MINUTE, (_MINUTE, 1)),
    (3 * _HOUR, (_MINUTE,)),
    (8 * _HOUR, (_HOUR, _MINUTE)),
    (2 * _DAY, (_HOUR,)),
    (8 * _DAY, (_DAY, _HOUR)),
    (2 * _YEAR, (_DAY,)),
    (8 * _YEAR, (_YEAR, _DAY)),
    (float("inf"), (_YEAR,)),
)
_SIGNS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


class Row:
    """An object that is being printed, with the time from which its ages are counted."""

    def __init__(self, raw: Obj, now: float) -> None:
        self.raw, self.now = raw, now

    def at(self, path: str, default: Any = None) -> Any:
        """Return the value at a path such as `spec.replicas`."""
        value: Any = self.raw
        for step in path.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        return default if value is None else value

    def holds(self, condition: str) -> bool:
        return (condition_of(self.raw, condition) or EMPTY).get("status") == "True"

    def since(self, timestamp: str | None) -> str:
        return self.between(timestamp, None)

    def between(self, start: str | None, end: str | None) -> str:
        if not start:
            return UNKNOWN
        try:
            return human_duration((parse_timestamp(end) if end else self.now) - parse_timestamp(start))
        except ValueError:
            return "<invalid>"


Cell = Callable[[Row], object]


class Column(NamedTuple):
    """A column of `kubectl get`, with the function that computes its cell from a row."""

    name: str
    cell: Cell
    type: str = "string"
    priority: int = 0  # above 0, kubectl shows the column only with -o wide
    format: str = ""
    description: str = ""

    def definition(self) -> Obj:
        return {key: getattr(self, key) for key in ("name", "type", "format", "description", "priority")}


def text(name: str, path: str, default: str = "") -> Column:
    return Column(name, lambda row: str(row.at(path, "")) or default)


def number(name: str, path: str, type_: str = "integer") -> Column:
    """Make a column of numbers. `type_` is needed because upstream declares some such columns to be strings."""
    return Column(name, lambda row: row.at(path, 0), type_)


def flag(name: str, path: str, default: bool = False) -> Column:
    return Column(name, lambda row: row.at(path, default), "boolean")


def count(name: str, *paths: str, type_: str = "integer") -> Column:
    return Column(name, lambda row: sum(len(row.at(path, ())) for path in paths), type_)


def wide(*columns: Column) -> tuple[Column, ...]:
    return tuple(column._replace(priority=1) for column in columns)


NAME = text("Name", "metadata.name")._replace(format="name")
AGE = Column("Age", lambda row: row.since(row.at("metadata.creationTimestamp")))
CREATED_AT = text("Created At", "metadata.creationTimestamp")._replace(type="date")


def human_duration(seconds: float) -> str:
    if (whole := int(seconds)) < -1:
        return "<invalid>"
    whole = max(whole, 0)
    unit, *finer = next(units for limit, units in _PRECISIONS if whole < limit)
    rest = "".join(f"{whole % unit // each}{_UNITS[each]}" for each in finer if whole % unit >= each)
    return f"{whole // unit}{_UNITS[unit]}{rest}"


def joined(words: Iterable[object], default: str = NONE) -> str:
    return ",".join(map(str, words)) or default


def format_labels(labels: Labels) -> str:
    return joined(f"{key}={value}" for key, value in sorted(labels.items()))


def format_selector(selector: Obj) -> str:
    terms = [(key, f"{key}={value}") for key, value in selector.get("matchLabels", EMPTY).items()]
    for each in selector.get("matchExpressions", ()):
        form, key = _SIGNS.get(each.get("operator"), "<error>"), each.get("key", "")
        terms.append((key, form.format(key, ",".join(sorted(each.get("values", ()))))))
    return joined(term for _, term in sorted(terms))


REPLICA_COUNTS = (
    number("Desired", "spec.replicas"),
    number("Current", "status.replicas"),
    number("Ready", "status.readyReplicas"),
)
SCALE_COLUMNS = (NAME, number("Desired", "spec.replicas"), number("Available", "status.replicas"), AGE)


def container_columns(template: str = "spec.template") -> tuple[Column, ...]:
    def listed(key: str, owner: Row) -> str:
        return joined((each.get(key, "") for each in owner.at(f"{template}.spec.containers", ())), "")

    return wide(
        Column("Containers", lambda owner: listed("name", owner)),
        Column("Images", lambda owner: listed("image", owner)),
    )


def selector_column(spec: str = "spec") -> Column:
    return Column("Selector", lambda owner: format_selector(owner.at(f"{spec}.selector", EMPTY)), priority=1)


def balancers(row: Row) -> list[str]:
    return sorted({each.get("ip") or each.get("hostname", "") for each in row.at("status.loadBalancer.ingress", ())})
