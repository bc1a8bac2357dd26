"""Kubernetes objects in a scenario: inline, in files or in folders."""

from collections.abc import Iterator
from typing import NamedTuple

from apiserver.model import requests
from apiserver.model.fields import Field, suggestion
from apiserver.model.kinds import KINDS, NAMESPACES, NODES, kind_of
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.yaml_text import read_documents
from emulator.scenario.source import Source

_SUFFIXES = (".yaml", ".yml", ".json")


class Manifest(NamedTuple):
    field: Field
    request: Request  # creates it


def read_manifests(section: Field, source: Source) -> list[Manifest]:
    """Namespaces and nodes come first, wherever they were written."""
    manifests = [_manifest(field) for field in _objects(section, source)]
    return sorted(manifests, key=lambda manifest: manifest.request.resource not in (NAMESPACES, NODES))


def _objects(field: Field, source: Source) -> Iterator[Field]:
    if isinstance(field.value, list):
        for entry in field.entries():
            yield from _objects(entry, source)
    elif isinstance(field.value, dict):
        yield from _unwrapped(field)
    elif field.given:
        path = source.path(field)
        files = sorted(p for p in path.iterdir() if p.suffix.lower() in _SUFFIXES) if path.is_dir() else [path]
        for file in files:
            for document in read_documents(file, field):
                yield from _unwrapped(document)


def _unwrapped(field: Field) -> Iterator[Field]:
    if isinstance(field.value, list) or (field["kind"].text().endswith("List") and "items" in field.value):
        for item in (field if isinstance(field.value, list) else field["items"]).entries():
            yield from _unwrapped(item)
    else:
        yield field


def _manifest(field: Field) -> Manifest:
    api_version, name = field["apiVersion"].text(), field["kind"].text()
    kind = kind_of(api_version, name)
    if kind is None:
        served = [f"{kind.api_version} {kind.name}" for kind in KINDS.values()]
        field["kind"].fail(f"{api_version} {name} is not served. {suggestion(f'{api_version} {name}', served)}")
    if not field["metadata"]["generateName"].given:
        field["metadata"]["name"].text()
    obj: Obj = field.plain()
    if kind.namespaced:
        obj["metadata"]["namespace"] = field["metadata"]["namespace"].text("default")
    return Manifest(field, requests.create(kind.resource, obj))
