"""LSF's resource requirement strings: the sections select[], order[], span[] and rusage[]."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from math import inf
from typing import Any

import numpy as np

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import Node
from apiserver.model.values.quantity import GPU
from schedulers.cell import Mask, Rows
from schedulers.engines.batch.jobs import NodeResources
from schedulers.engines.batch.keys import Hosts

MAX_LENGTH = 500

_SECTION = re.compile(r"(\w+)\s*\[([^\[\]]*)\]")
_MEGABYTES = {"K": 2**-10, "M": 1, "G": 2**10, "T": 2**20}
_TOKEN = re.compile(
    r"""\s*(?:([0-9]+\.?[0-9]*)([KMGT]B?)?(?![\w.])|([\w][\w./-]*)|["']([^"']*)["']|(&&|\|\||[<>=!]=|[-+*/()<>=!]))"""
)
_MEMORY = re.compile(r"mem=([0-9]{1,12}(?:\.[0-9]+)?)(?:([KMGT])B?)?(?:/host)?", re.IGNORECASE)
_SPELLINGS = {"&&": " and ", "||": " or ", "!": " not ", "=": "=="}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
_SYNTAX = (*_OPERATORS, ast.Expression, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant)


def _total(free: NodeResources, resource: str) -> Any:
    return free.view.cell.allocatable(resource)


def _busy(free: NodeResources) -> Any:
    return 1 - free.of("cpu") / np.maximum(_total(free, "cpu"), 1)


_LOADS = ("ut", "r15s", "r1m", "r15m", "pg", "io", "ls")  # for these indices, less is better
_INDICES: dict[str, Callable[[NodeResources], Any]] = {
    **dict.fromkeys(_LOADS[:4], _busy),
    **dict.fromkeys(_LOADS[4:], lambda free: np.zeros(len(free.view.cell.rows))),
    "ncpus": lambda free: _total(free, "cpu") / 1000,
    "maxslots": lambda free: _total(free, "cpu") / 1000,
    "slots": lambda free: free.of("cpu") / 1000,
    "maxmem": lambda free: _total(free, "memory") / 2**20,
    "mem": lambda free: free.of("memory") / 2**20,
    "ngpus": lambda free: _total(free, GPU) / WHOLE,
}


@dataclass(frozen=True)
class Requirement:
    """Which hosts a job may use, which come first, how its slots are spread, and what it reserves on each host."""

    select: tuple[str, ...] = ()  # expressions that must all hold
    order: tuple[str, ...] = ()
    hosts: Hosts | None = None
    span: float | None = None  # slots on each host: inf for a single host, and 0 to lift the queue's span
    memory: int | None = None  # bytes to reserve on each host

    def mask(self, free: NodeResources) -> Mask:
        mask = self.hosts.mask(free) if self.hosts else np.ones(len(free.view.cell.rows), bool)
        if self.memory:
            mask = mask & (free.of("memory") >= self.memory)
        with np.errstate(all="ignore"):
            for text in self.select:
                mask = mask & np.nan_to_num(_value(_parse(text), free)).astype(bool)
        return mask

    def ranking(self, free: NodeResources) -> Rows:
        """Return the hosts, best first, sorted by each index of order[] in turn. A minus reverses an index."""
        keys = []
        for name in reversed(self.order or ("r15s",)):
            index = name.removeprefix("-")
            keys.append(_column(index, free) * (1 if (index in _LOADS) == (index == name) else -1))
        return np.lexsort(keys)


@lru_cache(maxsize=1024)
def parse_requirement(text: str) -> tuple[Requirement, tuple[str, ...]]:
    """Return the requirement, and the sections of the text that have no effect. Raises ValueError."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_LENGTH} characters")
    sections = [*_SECTION.findall(text), ("select", _SECTION.sub("", text))]
    select = tuple(body for name, body in sections if name == "select" and body.strip())
    for body in select:
        _parse(body)
    order = tuple(word.strip() for name, body in sections if name == "order" for word in body.split(":"))
    spans = {body: _span(body) for name, body in sections if name == "span"}
    idle = [f"{name}[]" for name, _ in sections if name not in ("select", "order", "span", "rusage")]
    idle += [f"span[{body}]" for body, span in spans.items() if span is None]
    usage = ":".join("".join(body.split()).partition("||")[0] for name, body in sections if name == "rusage")
    terms = {term: _memory(term) for term in re.split("[:,]", usage) if term}
    idle += [f"rusage[{term}]" for term, amount in terms.items() if amount is None]
    memory = next((amount for amount in terms.values() if amount is not None), None)
    return Requirement(select, order, span=next(iter(spans.values()), None), memory=memory), tuple(idle)


def _memory(term: str) -> int | None:
    """Return the bytes that a term of `rusage[]` reserves, or None if the term is not about memory."""
    if match := _MEMORY.fullmatch(term):
        return round(float(match[1]) * _MEGABYTES[(match[2] or "M").upper()] * 2**20)
    if term.startswith("mem="):
        raise ValueError(f"cannot read rusage[{term}]. It takes an amount for each host, as in mem=4096 or mem=4GB")
    return None


def _span(body: str) -> float | None:
    """Return the slots on each host, or None for a form that is not emulated, such as `block`.

    A `ptile` for each type of host is not emulated either.
    """
    text = "".join(body.split())
    tile = re.fullmatch(r"ptile=([1-9][0-9]{0,8})", text)
    return float(tile[1]) if tile else {"hosts=1": inf, "hosts=-1": 0.0}.get(text)


@lru_cache(maxsize=1024)
def _parse(text: str) -> ast.expr:
    """Parse a select[] expression. Names and quoted words both become strings, and nothing is run as Python."""
    pieces, position, text = [], 0, text.strip()
    while match := _TOKEN.match(text, position):
        number, unit, name, quoted, symbol = match.groups()
        if number:
            pieces.append(f"({float(number) * _MEGABYTES[(unit or 'M')[0]]})")
        else:
            pieces.append(_SPELLINGS.get(symbol, symbol) if symbol else f"({name or quoted!r})")
        position = match.end()
    try:
        tree = ast.parse("".join(pieces).strip(), mode="eval")
    except (SyntaxError, MemoryError):
        tree = None
    if tree is None or position < len(text) or not all(isinstance(node, _SYNTAX) for node in ast.walk(tree)):
        raise ValueError(f"cannot read select[{text}]. It takes comparisons, &&, || and !, as in mem>4G && !gpu")
    return tree.body


def _value(node: ast.expr, free: NodeResources) -> Any:
    if isinstance(node, ast.BoolOp):
        return reduce(_OPERATORS[type(node.op)], (np.nan_to_num(_value(each, free)) for each in node.values))
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_value(node.left, free), _value(node.right, free))
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_value(node.operand, free)) * 1.0
    if isinstance(node, ast.Compare):
        pairs = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        return reduce(np.logical_and, (_compare(*each, free) for each in pairs)) * 1.0
    assert isinstance(node, ast.Constant)
    return _column(node.value, free) if isinstance(node.value, str) else np.float64(str(node.value))


def _compare(left: ast.expr, op: ast.cmpop, right: ast.expr, free: NodeResources) -> Any:
    key, word = (side.value if isinstance(side, ast.Constant) else None for side in (left, right))
    if isinstance(key, str) and isinstance(word, str) and key not in _INDICES and isinstance(op, ast.Eq | ast.NotEq):

        def holds(node: Node) -> bool:
            value = node.name if key == "hname" else node.labels.get(key)
            return (word == "any" or value == word) == isinstance(op, ast.Eq)

        return free.view.cell.per_node(("lsf", key, word, isinstance(op, ast.Eq)), holds)
    return _OPERATORS[type(op)](_value(left, free), _value(right, free))


def _column(name: str, free: NodeResources) -> Any:
    """Return a load index for each host, or else a node label: its number, or 1 if it is there and 0 if not."""
    if name in _INDICES:
        return _INDICES[name](free)

    def number(node: Node) -> Any:
        value = node.labels.get(name, "false")
        return float(value) if re.fullmatch(r"[0-9]+\.?[0-9]*", value) else float(value != "false")

    return free.view.cell.per_node(("lsf", name), number, float)
