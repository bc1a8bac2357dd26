"""What upstream allows in names and labels. Each function says what is wrong, or returns None."""

import re
from collections.abc import Collection
from functools import lru_cache

_LABEL = r"[a-z0-9][-a-z0-9]*+(?<!-)"
_DNS_LABEL = re.compile(_LABEL)
_SUBDOMAIN = re.compile(rf"{_LABEL}(?:\.{_LABEL})*+")
_QUALIFIED = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_LABEL_VALUES = re.compile(r"(?:(?:[A-Za-z0-9][-A-Za-z0-9_.]{0,62}+(?<![-_.]))?/)*+")  # each value ends in a slash
_ENDS = "and must start and end with an alphanumeric character"


def subdomain_fault(name: str) -> str | None:
    if len(name) > 253:
        return "must be no more than 253 characters"
    if not _SUBDOMAIN.fullmatch(name):
        return f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', {_ENDS}"
    return None


def dns_label_fault(name: str) -> str | None:
    if len(name) > 63:
        return "must be no more than 63 characters"
    if not _DNS_LABEL.fullmatch(name):
        return f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', {_ENDS}"
    return None


def path_segment_fault(name: str) -> str | None:
    if name in (".", ".."):
        return f"may not be '{name}'"
    return "may not contain '/'" if "/" in name else "may not contain '%'" if "%" in name else None


def key_fault(key: str) -> str | None:
    """Check the key of a label, an annotation or a taint, or the name of a resource or a finalizer."""
    return _key_fault(key) if len(key) <= 253 + 1 + 63 else "must be no more than 317 characters"


@lru_cache(maxsize=1024)
def _key_fault(key: str) -> str | None:
    prefix, slash, name = key.rpartition("/")
    if slash and (fault := subdomain_fault(prefix)):
        return f"prefix part {fault}"
    if len(name) > 63:
        return "name part must be no more than 63 characters"
    if not _QUALIFIED.fullmatch(name):
        return f"name part must consist of alphanumeric characters, '-', '_' or '.', {_ENDS}"
    return None


def are_label_values(values: Collection[str]) -> bool:
    """Whether all the values are valid, checked in one match. Raises TypeError if a value is not a string."""
    joined = "/".join((*values, ""))
    return joined.count("/") == len(values) and _LABEL_VALUES.fullmatch(joined) is not None


def label_value_fault(value: str) -> str | None:
    if len(value) > 63:
        return "must be no more than 63 characters"
    if value and not _QUALIFIED.fullmatch(value):
        return f"a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', {_ENDS}"
    return None
