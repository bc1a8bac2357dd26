"""Finds the objects in a file's documents, whatever they are wrapped in."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from apiserver.model.input.fields import Field


def unwrapped(documents: Iterable[Field]) -> Iterator[Field]:
    """Yield the objects in plain lists, `List`s, `PodList`s and the like, and skip empty entries."""
    for field in documents:
        if isinstance(field.value, list):
            yield from unwrapped(field.entries())
        elif _is_list(field):
            yield from unwrapped(_with_kind(item, field) for item in field["items"].entries())
        elif field.given and field.value != {}:
            yield field


def only_document(documents: list[Field], place: str, what: str) -> Field:
    """Return the file's single document. A lone `{}` counts as a document, which asks for the defaults."""
    found = list(unwrapped(documents)) or [document for document in documents if document.value == {}]
    if len(found) != 1:
        Field(None, place, found[1].line if found else 1).fail(f"expected one {what}")
    return replace(found[0], path="")


def _is_list(field: Field) -> bool:
    if not isinstance(field.value, dict) or not isinstance(kind := field["kind"].value, str):
        return False
    return kind == "List" or (kind.endswith("List") and "items" in field.value)


def _with_kind(item: Field, holder: Field) -> Field:
    """Give an item the kind that its list implies, because the items of an API server's PodList state none."""
    kind = holder["kind"].text().removesuffix("List")
    if not (kind and isinstance(item.value, dict) and item.value):
        return item
    implied = {"apiVersion": holder["apiVersion"], "kind": Field(kind, item.source, item.line)}
    return replace(item, value=implied | item.value, for_kubectl=item.for_kubectl and implied | item.for_kubectl)
