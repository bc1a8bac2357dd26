"""The form that a client accepts: objects as they are, a Table or only metadata; as JSON or YAML."""

from functools import lru_cache
from typing import NamedTuple

from msgspec import json

from apiserver.client.clocks.clock import Clock
from apiserver.http.kubernetes.encodings import YAML
from apiserver.http.kubernetes.paths import group_version
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import JSON
from apiserver.model import errors
from apiserver.model.encoding import to_json
from apiserver.model.errors import ApiError
from apiserver.model.input.yaml_text import format_document
from apiserver.model.objects import Obj, parse_timestamp
from apiserver.model.requests import Request
from apiserver.registry.printers.columns import Row
from apiserver.registry.strategy import Strategy

_META = "meta.k8s.io"
_TABLE, _METADATA = "Table", "PartialObjectMetadata"


class _Accepted(NamedTuple):
    media: str
    form: str = ""  # if empty, objects are sent as they are
    api_version: str = ""  # the API version of `form`


class Presenter:
    """Puts the objects of one response, which may be a watch, into the form that the client accepts."""

    def __init__(self, http: HttpRequest, strategy: Strategy, request: Request, clock: Clock) -> None:
        self._accepted = _negotiate(http.headers.get("accept", ""))
        self._strategy, self._kind, self._request, self._clock = strategy, strategy.kind, request, clock
        self._has_sent_columns = False
        self._included = request.options.get("includeObject") or "Metadata"
        if self._accepted.form == _TABLE and self._included not in ("None", "Metadata", "Object"):
            raise errors.bad_request(f"includeObject must be None, Metadata or Object, not {self._included!r}")

    @property
    def is_plain(self) -> bool:
        return not self._accepted.form

    def response(self, body: Obj, code: int) -> HttpResponse:
        if self._accepted.form and body.get("kind") != "Status":
            body = self._many(body) if self._request.verb in ("list", "deletecollection") else self.one(body)
        if self._accepted.media == JSON:
            return HttpResponse(to_json(body), JSON, code)
        unshared = json.decode(json.encode(body, order="sorted"))  # shared parts would come out as aliases
        return HttpResponse(format_document(unshared).encode(), YAML, code)

    def one(self, obj: Obj) -> Obj:
        if self._accepted.form == _TABLE:
            return self._table([obj], {"resourceVersion": obj["metadata"].get("resourceVersion", "")})
        return self._metadata(obj)

    def bookmark(self, metadata: Obj) -> Obj:
        if self._accepted.form == _TABLE:
            return self._form(_TABLE, metadata, columnDefinitions=None, rows=[])
        if self._accepted.form:
            return self._form(_METADATA, metadata)
        api_version = group_version(self._kind.group, self._request.version)
        return {"kind": self._kind.name, "apiVersion": api_version, "metadata": metadata}

    def _many(self, listing: Obj) -> Obj:
        if self._accepted.form == _TABLE:
            return self._table(listing["items"], listing["metadata"])
        items = [self._metadata(obj) for obj in listing["items"]]
        return self._form(f"{_METADATA}List", listing["metadata"], items=items)

    def _table(self, objects: list[Obj], metadata: Obj) -> Obj:
        columns = self._strategy.columns_for(self._request.version, self._request.subresource)
        now, rows = parse_timestamp(self._clock.timestamp()), []
        for obj in objects:
            shown = Row(obj, now)
            included = obj if self._included == "Object" else None if self._included == "None" else self._metadata(obj)
            rows.append({"cells": [column.cell(shown) for column in columns], "object": included})
        definitions = None if self._has_sent_columns else [column.definition() for column in columns]
        self._has_sent_columns = True
        return self._form(_TABLE, metadata, columnDefinitions=definitions, rows=rows)

    def _metadata(self, obj: Obj) -> Obj:
        return self._form(_METADATA, obj["metadata"])

    def _form(self, kind: str, metadata: Obj, **rest: object) -> Obj:
        return {"kind": kind, "apiVersion": self._accepted.api_version, "metadata": metadata, **rest}


def media_ranges(accept: str) -> list[tuple[str, dict[str, str]]]:
    """Return an Accept header's entries with their parameters, the most wanted first."""
    ranges = []
    for entry in (accept or JSON).split(","):
        media, *parameters = (part.strip() for part in entry.split(";"))
        ranges.append((media.lower(), dict(parameter.partition("=")[::2] for parameter in parameters)))
    return sorted(ranges, key=lambda entry: -_weight(entry[1].get("q", "1")))


def _weight(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0.0


@lru_cache(maxsize=64)
def _negotiate(accept: str) -> _Accepted:
    for media, parameters in media_ranges(accept):
        if media not in (JSON, YAML, "*/*", "application/*"):
            continue
        media, form, version = YAML if media == YAML else JSON, parameters.get("as", ""), parameters.get("v")
        if not form:
            return _Accepted(media)
        is_known = form in (_TABLE, _METADATA, f"{_METADATA}List") and version in ("v1", "v1beta1")
        if is_known and parameters.get("g") == _META:
            return _Accepted(media, form, f"{_META}/{version}")
    raise ApiError(406, "NotAcceptable", f"only the following media types are accepted: {JSON}, {YAML}")
