"""An upper estimate of what a compiled expression costs to evaluate, in the units of upstream's limit."""

from functools import reduce
from typing import Any, NamedTuple

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

# The fields of the CEL specification's CheckedExpr that the estimate reads. A star marks a repeated field.
_SYNTAX = {
    "Checked": {"types": (3, "*Typed"), "expr": (4, "Expr")},
    "Typed": {"id": (1, "int64"), "type": (2, "Type")},
    "Type": {"primitive": (3, "int64")},
    "Expr": {
        "id": (2, "int64"),
        "constant": (3, "Constant"),
        "ident": (4, "Ident"),
        "select": (5, "Select"),
        "call": (6, "Call"),
        "list": (7, "List"),
        "map": (8, "Map"),
        "loop": (9, "Loop"),
    },
    "Constant": {"number": (3, "int64"), "text": (6, "bytes"), "data": (7, "bytes")},
    "Ident": {"name": (1, "string")},
    "Select": {"operand": (1, "Expr"), "field": (2, "string")},
    "Call": {"target": (1, "Expr"), "function": (2, "string"), "args": (3, "*Expr")},
    "List": {"elements": (1, "*Expr")},
    "Map": {"entries": (2, "*Entry")},
    "Entry": {"key": (3, "Expr"), "value": (4, "Expr")},
    "Loop": {
        "variable": (1, "string"),
        "range": (2, "Expr"),
        "accumulator": (3, "string"),
        "start": (4, "Expr"),
        "condition": (5, "Expr"),
        "step": (6, "Expr"),
        "result": (7, "Expr"),
    },
}
_SCALAR_TYPES = (1, 2, 3, 4)  # bool, int, uint and double
_TRAVERSAL, _REGEX = 0.1, 0.25  # upstream's cost for each character of a string, and of a pattern
_LIST_COST, _MAP_COST = 10, 30
_UNBOUNDED = 2.0**63
_LOOKUPS = ("_[_]", "_[?_]", "_?._")
_CHOICES = ("_?_:_", "or", "orValue", "value", "dyn", "optional.of", "optional.ofNonZeroValue")
_FREE = ("_&&_", "_||_", "_?_:_")
_CONSTANT_TIME = ("size", "type", "hasValue", *_LOOKUPS, *_CHOICES)


class Size(NamedTuple):
    """The most characters or elements that a value has, with the sizes of its largest element and key."""

    length: float = 1
    item: "Size | None" = None
    key: "Size | None" = None

    @property
    def total(self) -> float:
        return self.length * (self.item.total if self.item else 1)


class UndefinedField(ValueError):
    """An expression selects a field that a variable does not have."""


def _checked_expression() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="syntax.proto", syntax="proto3")
    kinds = descriptor_pb2.FieldDescriptorProto
    for name, fields in _SYNTAX.items():
        message = file.message_type.add(name=name)
        for field, (number, type_) in fields.items():
            label = kinds.LABEL_REPEATED if type_.startswith("*") else kinds.LABEL_OPTIONAL
            added = message.field.add(name=field, number=number, label=label)
            if type_.islower():
                added.type = kinds.Type.Value(f"TYPE_{type_.upper()}")
            else:
                added.type, added.type_name = kinds.TYPE_MESSAGE, type_.lstrip("*")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Checked"))


_Checked = _checked_expression()


def estimate_cost(serialized: bytes, variables: dict[str, Size]) -> float:
    """Return the worst cost of a serialized expression, given the sizes of its variables and of their fields."""
    checked = _Checked.FromString(any_pb2.Any.FromString(serialized).value)
    scalars = {each.id for each in checked.types if each.type.primitive in _SCALAR_TYPES}
    return _Estimator(scalars, variables).walk(checked.expr, {})[0]


def _larger(a: Size | None, b: Size | None) -> Size | None:
    if a is None or b is None or a is b:
        return a or b
    return Size(max(a.length, b.length), _larger(a.item, b.item), _larger(a.key, b.key))


def _largest(sizes: list[Size]) -> Size:
    return reduce(_larger, sizes, None) or Size(0)


class _Estimator:
    """Walks a syntax tree, and returns for each node its cost and the size of its value."""

    def __init__(self, scalars: set[int], variables: dict[str, Size]) -> None:
        self._scalars = scalars
        self._variables = variables

    def walk(self, node: Any, scope: dict[str, Size]) -> tuple[float, Size]:
        cost, size = self._node(node, scope)
        return cost, Size() if node.id in self._scalars else size._replace(length=float(size.length))

    def _each(self, nodes: list[Any], scope: dict[str, Size]) -> tuple[float, list[Size]]:
        walked = [self.walk(node, scope) for node in nodes]
        return sum(cost for cost, _ in walked), [size for _, size in walked]

    def _node(self, node: Any, scope: dict[str, Size]) -> tuple[float, Size]:
        if node.HasField("ident"):
            return 1, scope.get(node.ident.name) or self._variables.get(node.ident.name) or Size()
        if node.HasField("select"):
            owner, field = node.select.operand.ident.name, node.select.field
            if owner in self._variables and owner not in scope and "." not in owner:
                if f"{owner}.{field}" not in self._variables:
                    raise UndefinedField(f"undefined field '{field}'")
                return 2, self._variables[f"{owner}.{field}"]
            cost, size = self.walk(node.select.operand, scope)
            return cost + 1, size.item or Size()
        if node.HasField("list"):
            cost, sizes = self._each(node.list.elements, scope)
            return cost + _LIST_COST, Size(len(sizes), _largest(sizes))
        if node.HasField("map"):
            of_keys, keys = self._each([each.key for each in node.map.entries], scope)
            of_values, values = self._each([each.value for each in node.map.entries], scope)
            return of_keys + of_values + _MAP_COST, Size(len(keys), _largest(values), _largest(keys))
        if node.HasField("loop"):
            return self._loop(node.loop, scope)
        if node.HasField("call"):
            arguments = [*([node.call.target] if node.call.HasField("target") else ()), *node.call.args]
            cost, sizes = self._each(arguments, scope)
            size = _result_size(node.call, sizes)
            return cost + _call_cost(node.call.function, sizes, Size() if node.id in self._scalars else size), size
        return 0, Size(len(node.constant.text) + len(node.constant.data))

    def _loop(self, loop: Any, scope: dict[str, Size]) -> tuple[float, Size]:
        before, (items, start) = self._each([loop.range, loop.start], scope)
        inner = scope | {loop.accumulator: start, loop.variable: items.key or items.item or Size()}
        each, (_, step) = self._each([loop.condition, loop.step], inner)
        grown = step._replace(length=start.length + items.length * max(0, step.length - start.length))
        after, size = self.walk(loop.result, scope | {loop.accumulator: grown if items.length else start})
        return before + items.length * each + after, size


def _result_size(call: Any, sizes: list[Size]) -> Size:
    first, last = (sizes[0], sizes[-1]) if sizes else (Size(), Size())
    match call.function:
        case name if name in _LOOKUPS:
            return first.item or Size()
        case "_+_":
            return _largest(sizes)._replace(length=first.length + last.length)
        case "replace" | "join" | "format":
            return Size((first.total + 1) * (_largest(sizes[1:]).total + 1))
        case "split":
            return Size(first.length + 1, first)
        case "flatten":
            return Size(first.total, first.item)
        case "lists.range":
            return Size(call.args[0].constant.number if call.args[0].HasField("constant") else _UNBOUNDED, Size())
        case "strings.quote":
            return Size(2 * first.length + 2)
    return _largest(sizes)


def _call_cost(function: str, sizes: list[Size], result: Size) -> float:
    if function in _FREE:
        return 0
    if function in _CONSTANT_TIME or not sizes:
        return 1
    first, last = sizes[0], sizes[-1]
    match function:
        case "@in":
            return 1 if last.key else last.length
        case "_==_" | "_!=_":
            return max(1, min(first.total, last.total) * _TRAVERSAL)
        case "matches":
            return max(1, first.length * _TRAVERSAL * last.length * _REGEX)
        case "sets.contains" | "sets.equivalent" | "sets.intersects" | "distinct" | "sort":
            return 1 + first.length * last.length
    return max(1, max(first.total, result.total) * _TRAVERSAL)
