"""Compiles the formula of `scalingModifiers`, which is in the numeric part of the language `expr`."""

import math
import operator
import re
import statistics
from collections.abc import Callable, Collection, Mapping
from typing import Any

Values = Mapping[str, Any]
_Term = Callable[[Values], Any]

_MOST_TOKENS = 400
_TOKEN = re.compile(r"\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?|\.\d+|[^\W\d]\w*|\*\*|\?\?|&&|\|\||[<>=!]=|\S")
_CONSTANTS = {"nil": None, "true": True, "false": False}


def _divide(left: float, right: float) -> float:
    return left / right if right else math.inf * left  # as Go's floats do


def _spread(function: Callable[[list[float]], float]) -> Callable[..., float]:
    """Let a function of a list also take the numbers as its arguments."""
    return lambda *parts: function([each for part in parts for each in (part if isinstance(part, list) else [part])])


# Each binary operator's precedence and function. Those without a function may leave their right side unevaluated.
_BINARY: dict[str, tuple[int, Callable[[Any, Any], Any] | None]] = {
    **dict.fromkeys(("||", "or"), (10, None)),
    **dict.fromkeys(("&&", "and"), (15, None)),
    "==": (20, operator.eq),
    "!=": (20, operator.ne),
    "<": (20, operator.lt),
    "<=": (20, operator.le),
    ">": (20, operator.gt),
    ">=": (20, operator.ge),
    "in": (20, lambda item, items: item in items),
    "+": (30, lambda left, right: float(left) + right),
    "-": (30, operator.sub),
    "*": (60, operator.mul),
    "/": (60, _divide),
    "%": (60, math.fmod),
    "**": (100, math.pow),
    "^": (100, math.pow),
    "??": (500, None),
}
_UNARY: dict[str, tuple[int, Callable[[Any], Any]]] = {
    **dict.fromkeys(("!", "not"), (50, operator.not_)),
    "-": (90, operator.neg),
    "+": (90, operator.pos),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "float": float,
    "abs": abs,
    "len": lambda items: float(len(items)),
    "int": lambda x: float(math.trunc(x)),
    "ceil": lambda x: float(math.ceil(x)),
    "floor": lambda x: float(math.floor(x)),
    "round": lambda x: math.copysign(math.floor(abs(x) + 0.5), x),
    "min": _spread(min),
    "max": _spread(max),
    "sum": _spread(math.fsum),
    "mean": _spread(statistics.fmean),
    "median": _spread(statistics.median),
}
# These take a list, and an expression in which `#` is the item. Each gets the items and the expression's values.
_OVER_ITEMS: dict[str, Callable[[list[Any], list[Any]], Any]] = {
    "count": lambda _, results: float(sum(map(bool, results))),
    "filter": lambda items, results: [item for item, result in zip(items, results, strict=True) if result],
    "map": lambda _, results: results,
    "any": lambda _, results: any(results),
    "all": lambda _, results: all(results),
    "none": lambda _, results: not any(results),
}


class Formula:
    """A compiled formula over the given names. Compiling and evaluating raise ValueError."""

    def __init__(self, text: str, names: Collection[str]) -> None:
        self._tokens, self._names = _TOKEN.findall(text)[::-1], list(names)
        if len(self._tokens) > _MOST_TOKENS:
            raise ValueError(f"has more than the limit of {_MOST_TOKENS} tokens")
        try:
            self._term = self._expression()
        except RecursionError:
            raise ValueError("is nested too deeply") from None
        if self._tokens:
            raise ValueError(f"has an unexpected {self._tokens[-1]!r}")

    def evaluate(self, values: Values) -> float | None:
        """Return the formula's value, or None for nil. A value that is not finite counts as 0."""
        try:
            result = self._term(values)
        except (TypeError, OverflowError, ValueError) as error:
            raise ValueError(f"cannot be evaluated: {error}") from None
        if result is None:
            return None
        if not isinstance(result, float):
            raise ValueError("does not give a number")
        return result if math.isfinite(result) else 0.0

    def _takes(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and bool(self._tokens.pop())

    def _next(self) -> str:
        if not self._tokens:
            raise ValueError("ends too early")
        return str(self._tokens.pop())

    def _expect(self, token: str) -> None:
        if (found := self._next()) != token:
            raise ValueError(f"has {found!r} where {token!r} belongs")

    def _expression(self) -> _Term:
        if self._takes("let"):
            name = self._next()
            self._expect("=")
            bound = self._until(";")
            self._names.append(name)
            body = self._expression()
            self._names.pop()
            return lambda values: body({**values, name: bound(values)})
        if self._takes("if"):
            condition, then = self._until("{"), self._until("}")
            self._expect("else")
            otherwise = self._until("}") if self._takes("{") else self._expression()
        else:
            condition = self._binary(0)
            if not self._takes("?"):
                return condition
            then, otherwise = self._until(":"), self._expression()
        return lambda values: then(values) if condition(values) else otherwise(values)

    def _until(self, closing: str) -> _Term:
        term = self._expression()
        self._expect(closing)
        return term

    def _binary(self, above: int) -> _Term:
        left = self._operand()
        while self._tokens and (precedence := _BINARY.get(self._tokens[-1], (0,))[0]) > above:
            symbol = self._next()
            left = _combined(symbol, left, self._binary(precedence - (symbol in ("**", "^"))))
        return left

    def _operand(self) -> _Term:
        token = self._next()
        if token in _UNARY:
            precedence, apply = _UNARY[token]
            inner = self._binary(precedence)
            return lambda values: apply(inner(values))
        if token == "(":
            return self._until(")")
        if token == "[":
            items = self._list("]")
            return lambda values: [item(values) for item in items]
        if token in _CONSTANTS or (token[-1:].isdecimal() and not token.isidentifier()):
            constant = _CONSTANTS[token] if token in _CONSTANTS else float(token)
            return lambda _: constant
        if token in _OVER_ITEMS and self._takes("("):
            return self._over_items(_OVER_ITEMS[token])
        if token in _FUNCTIONS and self._takes("("):
            arguments = self._list(")")
            return lambda values: _FUNCTIONS[token](*(each(values) for each in arguments))
        if token not in self._names:
            raise ValueError(f"has {token!r}, which is neither a trigger's name nor a known function")
        return lambda values: values[token]

    def _list(self, closing: str) -> list[_Term]:
        terms: list[_Term] = []
        while not self._takes(closing):
            if terms:
                self._expect(",")
            terms.append(self._expression())
        return terms

    def _over_items(self, combine: Callable[[list[Any], list[Any]], Any]) -> _Term:
        if "#" in self._names:
            raise ValueError("has a loop inside a loop")
        listed = self._until(",")
        self._names.append("#")
        each = self._until("}") if self._takes("{") else self._expression()
        self._names.pop()
        self._expect(")")
        return lambda values: combine(items := listed(values), [each({**values, "#": item}) for item in items])


def _combined(symbol: str, left: _Term, right: _Term) -> _Term:
    if function := _BINARY[symbol][1]:
        return lambda values: function(left(values), right(values))
    if symbol == "??":
        return lambda values: right(values) if (first := left(values)) is None else first
    if symbol in ("&&", "and"):
        return lambda values: bool(left(values) and right(values))
    return lambda values: bool(left(values) or right(values))
