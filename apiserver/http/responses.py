"""Bodies in and out."""

from typing import Any

import msgspec
from aiohttp import web

from apiserver.model import errors, wire
from apiserver.model.errors import ApiError

JSON = "application/json"


def json_response(body: object, code: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=code, content_type=JSON)


def negotiated_response(request: web.Request, body: object) -> web.Response:
    if request.content_type != wire.MSGPACK:
        return json_response(body)
    return web.Response(body=msgspec.msgpack.encode(body), content_type=wire.MSGPACK)


def error_response(error: ApiError) -> web.Response:
    return json_response(error.status(), error.code)


async def read_body(request: web.Request, type_: Any = dict[str, Any]) -> Any:
    """The body as `type_`, from msgpack or JSON."""
    try:
        data = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise errors.too_large(f"the request is larger than the limit of {wire.MAX_BODY_BYTES} bytes") from None
    try:
        if request.content_type == wire.MSGPACK:
            return msgspec.msgpack.decode(data, type=type_)
        return msgspec.json.decode(data, type=type_)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise errors.bad_request(f"the body cannot be read: {error}") from None
