"""The built-in concurrency models, a file each, with the code that they share. `schedulers.model` is their base."""

import re
from collections.abc import Callable
from pathlib import Path

from apiserver.model.input.fields import Field
from schedulers.extensions import load, locate
from schedulers.model import ConcurrencyModel
from schedulers.settings import DEFAULT_MODEL, Traits

ENTRY_POINTS = "schedlab.models"
_BUILT_IN = {
    "monolithic": "schedulers.concurrency.monolithic:Monolithic",
    "partitioned": "schedulers.concurrency.partitioned:Partitioned",
    "two-level": "schedulers.concurrency.two_level:TwoLevel",
    "shared-state": "schedulers.concurrency.shared_state:SharedState",
    DEFAULT_MODEL: "schedulers.concurrency.unchecked_binding:UncheckedBinding",
}
MODELS = tuple(_BUILT_IN)


def read_model(field: Field, folder: Path) -> tuple[str, str]:
    """Return the name of the model that `field` asks for, and its reference, which is empty for a built-in model."""
    if (name := field.text(DEFAULT_MODEL)) in _BUILT_IN:
        return name, ""
    reference = locate(field, folder, _BUILT_IN, ENTRY_POINTS, ConcurrencyModel)
    if built_in := next((name for name, each in _BUILT_IN.items() if each == reference), None):
        return built_in, ""
    found = model_class(reference)
    name = found.name or found.__name__
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name)):
        field.fail(f"the name of {reference} is {name!r}. Use only letters, digits, - and _")
    if name in _BUILT_IN:
        field.fail(f"the name of {reference} is {name!r}, which a built-in model has. Give it another")
    if not isinstance(found.traits, Traits):
        field.fail(f"the traits of {reference} are not a schedulers.model.Traits")
    return name, reference


def model_class(source: str) -> type[ConcurrencyModel]:
    """Return the class for a built-in model's name, or for the reference to a user's."""
    found: type[ConcurrencyModel] = load(_BUILT_IN.get(source, source))
    return found


def models_where(holds: Callable[[Traits], bool]) -> list[str]:
    """Return the names of the built-in models with such traits."""
    return [name for name in MODELS if holds(model_class(name).traits)]


def only_under(holds: Callable[[Traits], bool]) -> str:
    """Return the warning for a setting that only the models with such traits read."""
    names = models_where(holds)
    return f"has no effect but under the {' and '.join(names)} model{'s' * (len(names) > 1)}"
