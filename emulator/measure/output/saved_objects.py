"""`objects.json`: what the API server held at the end of a run."""

from collections.abc import Iterable

from msgspec import json

from apiserver.model.kinds import is_durable
from apiserver.model.objects import Obj
from emulator.measure.output.spool import packed


def objects_file(stored: Iterable[tuple[str, Obj]]) -> bytes:
    items = [obj for resource, obj in stored if is_durable(resource)]
    return packed(json.encode({"apiVersion": "v1", "kind": "List", "items": items}))
