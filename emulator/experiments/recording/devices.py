"""Anonymizes devices' attributes, and the CEL selectors that read them, so that the selectors match as before."""

import re
from collections.abc import Callable, Iterator

from apiserver.model.objects import Obj
from emulator.scenario.expect.spelling.vocabulary import words

CEL_KEYWORDS = words(
    "true false null in as break const continue else for function if import let loop package "
    "namespace return var void while"
)

_CEL_NAMES = frozenset((*CEL_KEYWORDS, *words("device driver attributes capacity cel optional sets dyn")))
_CEL_TYPES = frozenset(words("bool bytes double int list map null_type string type uint"))
# These attributes describe a model of hardware. They stay with their values, as selectors often test a part of one.
_OF_A_MODEL = re.compile(
    r"(?i)(?:gpu|device|pci)?_?(?:product_?(?:name|id)?|model(?:name)?|brand|architecture|family|vendor_?(?:name|id)?"
    r"|type|profile|accelerator|tpuGen|memory)"
)
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*)
    |(?P<text>[bB]?[rR](?P<raw>'''|\"\"\"|['"]).*?(?P=raw)|[bB]?(?P<quote>'''|\"\"\"|['"])(?:\\.|[^\\])*?(?P=quote))
    |(?P<name>[A-Za-z_]\w*)|(?P<number>[0-9][\w.]*)|(?P<joint>&&|\|\|)|\S""",
    re.VERBOSE | re.DOTALL,
)
_SYNTAX_IN_TEXT = re.compile(r"""(^[bB]?[rR]?['"]|\\+.|\(\?[a-zA-Z]+|\[\^?(?:[a-zA-Z0-9]-[a-zA-Z0-9])+\])""")
_PARSERS = words("quantity semver isQuantity isSemver")


class DeviceNames:
    """Replaces the names and values in devices and selectors alike. `replace` changes the words of a text."""

    def __init__(self, replace: Callable[[str], str]) -> None:
        self._replace = replace

    def qualified(self, name: str) -> str:
        """Replace the name of an attribute or a capacity, which may have a domain."""
        domain, slash, identifier = name.rpartition("/")
        return self._replace(domain) + slash + self._identifier(identifier)

    def by_name(self, values: Obj) -> Obj:
        """Replace a device's attributes or its capacities. Numbers, versions and flags stay."""
        replaced = {}
        for name, value in values.items():
            is_kept = "string" not in value or _OF_A_MODEL.fullmatch(name.rpartition("/")[2])
            replaced[self.qualified(name)] = value if is_kept else {"string": self._replace(value["string"])}
        return replaced

    def expression(self, expression: str) -> str:
        """Replace a selector's names and texts, and drop its comments."""
        clauses: list[list[re.Match[str]]] = [[]]
        for token in _TOKEN.finditer(expression):
            if token["joint"]:
                clauses.append([])
            elif not token["comment"]:
                clauses[-1].append(token)
        aliases: set[str] = set()
        new = dict(pair for clause in clauses for pair in self._replacements(clause, aliases))
        return _TOKEN.sub(lambda token: "" if token["comment"] else new.get(token.start(), token[0]), expression)

    def _replacements(self, clause: list[re.Match[str]], aliases: set[str]) -> Iterator[tuple[int, str]]:
        """Yield the place and new text of each token to replace between two logical operators."""
        texts = ["", "", *(token[0] for token in clause), ""]
        is_of_a_model = _reads_a_model(texts, aliases)
        for token, two_back, before, text, after in zip(clause, texts, texts[1:], texts[2:], texts[3:], strict=False):
            if token["name"] and after != "(" and not (text in _CEL_TYPES and before != "."):
                yield token.start(), self._identifier(text)
            elif token["text"] and not (before == "(" and two_back in _PARSERS):
                is_domain = two_back in ("attributes", "capacity") or after == "in"
                is_attribute = (two_back, before) == ("]", "[") or after == "in"
                if not ((is_of_a_model and not is_domain) or (is_attribute and _is_kept_name(text[1:-1]))):
                    yield token.start(), self._literal(text)

    def _identifier(self, name: str) -> str:
        return name if _is_kept_name(name) else self._replace(name)

    def _literal(self, literal: str) -> str:
        """Replace the words of a quoted text. Escapes stay, and so do a regular expression's flags and ranges."""
        opening, *parts = _SYNTAX_IN_TEXT.split(literal.rstrip("'\""))[1:] or [""]
        replaced = "".join(part if index % 2 else self._replace(part) for index, part in enumerate(parts))
        return opening + replaced + literal[len(opening) + sum(map(len, parts)) :]


def _is_kept_name(name: str) -> bool:
    return name in _CEL_NAMES or bool(_OF_A_MODEL.fullmatch(name))


def _reads_a_model(texts: list[str], aliases: set[str]) -> bool:
    """Return whether a clause reads an attribute of a model. `aliases` gets the variable that it binds to one."""
    bound, is_found = "", False
    for two_back, before, text, after in zip(texts, texts[1:], texts[2:], texts[3:], strict=False):
        bound = text if (two_back, before) == ("bind", "(") else bound
        is_attribute = before in (".", "?", "[") and after != "(" and _OF_A_MODEL.fullmatch(text.strip("'\""))
        if is_attribute or text in aliases:
            is_found = True
            aliases.update([bound] if bound and after in (",", "]", ".") else [])
        bound = "" if before == "," and two_back != bound and not is_found else bound
    return is_found
