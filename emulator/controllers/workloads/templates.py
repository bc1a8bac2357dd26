"""Pod templates: when two are equal, and the hash that names a template."""

import math
from typing import Any

from msgspec import json

from apiserver.model.objects import EMPTY, Labels, Obj, merge_patch
from apiserver.model.values.randomness import generated_name, stable_hash

TEMPLATE_HASH = "pod-template-hash"


def template_labels(owner: Obj) -> Labels:
    return (owner["spec"]["template"].get("metadata") or EMPTY).get("labels") or EMPTY


def canonical_form(template: Obj) -> bytes:
    """Return bytes that are equal for templates that differ only in their hash label or in empty fields."""
    return json.encode(_pruned(merge_patch(template, {"metadata": {"labels": {TEMPLATE_HASH: None}}})), order="sorted")


def template_hash(template: Obj, collisions: int = 0) -> str:
    entropy = stable_hash(f"{canonical_form(template).decode()}/{collisions}")
    return generated_name(generated_name("", entropy), entropy >> 32)


def scaled(amount: int | str, total: int, round_up: bool) -> int:
    """Return a count as it is, or resolve a percentage such as `25%` against `total`."""
    if isinstance(amount, int):
        return amount
    share = int(amount.removesuffix("%")) * total / 100
    return math.ceil(share) if round_up else math.floor(share)


def _pruned(value: Any) -> Any:
    if isinstance(value, list):
        return [_pruned(each) for each in value]
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _pruned(each)) not in (None, {}, [])}
    return value
