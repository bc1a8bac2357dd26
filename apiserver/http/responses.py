"""Decodes request bodies within the limit on depth, and builds responses."""

import logging
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from typing import Any

import msgspec

from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.input.yaml_text import MAX_DEPTH
from apiserver.model.objects import level_sizes
from apiserver.model.wire import framing

JSON = "application/json"
MAX_COLLECTIONS = 50_000  # objects and lists in one body; each costs the one writer some time
TEXT = "text/plain; charset=utf-8"
MAX_WARNINGS = 50  # some clients read no more than 100 headers
MAX_WARNING_LENGTH = 1024

_msgpack_decoder = cache(msgspec.msgpack.Decoder)  # making one for a union takes longer than decoding a body
_log = logging.getLogger(__name__)


def json_response(body: object, code: int = 200) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(body), JSON, code)


def negotiated_response(request: HttpRequest, body: object) -> HttpResponse:
    if request.content_type != framing.MSGPACK:
        return json_response(body)
    return HttpResponse(msgspec.msgpack.encode(body), framing.MSGPACK)


def error_response(error: ApiError) -> HttpResponse:
    response = json_response(error.status(), error.code)
    if seconds := (error.details or {}).get("retryAfterSeconds"):
        response.headers.append(("Retry-After", str(seconds)))
    return response


def failure_response(error: Exception) -> HttpResponse:
    """Return a Status response for whatever a handler has raised."""
    return error_response(as_api_error(error))


def as_api_error(error: Exception) -> ApiError:
    if not isinstance(error, ApiError):
        _log.error("a request failed", exc_info=error)
        error = ApiError(500, "InternalError", f"Internal error occurred: {error!r}")
    return error


def add_warnings(response: HttpResponse, warnings: Iterable[str]) -> None:
    for warning in list(dict.fromkeys(warnings))[:MAX_WARNINGS]:
        text = "".join(character if character.isprintable() else " " for character in warning[:MAX_WARNING_LENGTH])
        quoted = text.replace("\\", "\\\\").replace('"', '\\"')
        response.headers.append(("Warning", f'299 - "{quoted}"'))


async def read_body(request: HttpRequest, type_: Any = dict[str, Any]) -> Any:
    """Decode the body as `type_`, from msgpack or JSON."""
    return decode_body(await request.read(), type_, request.content_type)


def decode_body(data: bytes, type_: Any, content_type: str) -> Any:
    try:
        if content_type == framing.MSGPACK:
            return _msgpack_decoder(type_).decode(data)
        check_nesting(msgspec.json.decode(data))
        return msgspec.json.decode(data, type=type_)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise unreadable(error) from None


def check_nesting(value: Any) -> None:
    for depth, collections in enumerate(accumulate(level_sizes(value)), 1):
        if depth > MAX_DEPTH:
            raise too_deep()
        if collections > MAX_COLLECTIONS:
            raise errors.too_large(f"the body holds more than the limit of {MAX_COLLECTIONS:,} objects and lists")


def unreadable(cause: object) -> ApiError:
    return errors.bad_request(f"the body cannot be read: {cause}")


def too_deep() -> ApiError:
    return unreadable(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
