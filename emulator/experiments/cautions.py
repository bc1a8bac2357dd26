"""Merges the warnings of a scenario's variants, so that each is given once."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_OF_ANOTHER_MODEL = re.compile(r": has no effect but under the [\w -]+ models?\b")
_VARIANTS_NAMED = 3


class Variant(NamedTuple):
    """One variant of a scenario, such as a point of a sweep, with the warnings that loading it gave."""

    name: str
    model: str
    overrides: Sequence[str]  # the overrides that set this variant apart
    warnings: Sequence[str]


def gather_warnings(variants: Sequence[Variant]) -> list[tuple[int, str]]:
    """Return each warning once, with the index of the first variant that has it.

    A warning that only some variants have names those variants.
    """
    alike: dict[str, dict[int, str]] = {}
    for index, variant in enumerate(variants):
        for warning in variant.warnings:
            if not _serves_another_model(warning, variant, variants):
                alike.setdefault(_without_value(warning, variant), {}).setdefault(index, warning)
    gathered = []
    for found in alike.values():
        (first, warning), names = next(iter(found.items())), [variants[index].name for index in found]
        more = f"; and {len(names) - _VARIANTS_NAMED} more" if len(names) > _VARIANTS_NAMED else ""
        where = f" (at {'; '.join(names[:_VARIANTS_NAMED])}{more})" if len(names) < len(variants) else ""
        gathered.append((first, warning + where))
    return gathered


def _serves_another_model(warning: str, variant: Variant, variants: Sequence[Variant]) -> bool:
    """Return whether the warning is about a key that only another of the compared models reads.

    Such a key has no effect under this model, but that is the very difference under study.
    """
    if not _OF_ANOTHER_MODEL.search(warning):
        return False
    cause, own = _without_value(warning, variant), _blamed(warning, variant)
    return any(
        other.model != variant.model
        and (own is None or own in other.overrides)
        and all(_without_value(each, other) != cause for each in other.warnings)
        for other in variants
    )


def _blamed(warning: str, variant: Variant) -> str | None:
    """Return the variant's override that the warning is about, if there is one."""
    return next((each for each in variant.overrides if warning.startswith(f"--set {each}:")), None)


def _without_value(warning: str, variant: Variant) -> str:
    own = _blamed(warning, variant)
    return warning.replace(own, own.partition("=")[0], 1) if own else warning
