"""Authentication, and the checks of Host and Origin.

On loopback, any client on the machine is let in, except a web page that the user has open. A page can send requests to
127.0.0.1 (they carry its Origin), or have its own name resolve there (they carry its Host). On any other address, a
client needs a token.
"""

import hmac
import re
from base64 import b64decode
from functools import lru_cache

from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import error_response
from apiserver.model.errors import ApiError
from apiserver.model.values.addresses import is_loopback

HEALTH_PATHS = ("/readyz", "/healthz", "/livez")  # open to all, as upstream's are

_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(?::\d*)?")


def refusal_of(request: HttpRequest, token: str | None) -> HttpResponse | None:
    """Return the answer to a request that is not let in."""
    host, origin = request.headers.get("host"), request.headers.get("origin")
    if token is None and host is not None and not _names_loopback(host):
        return _forbidden(f"the Host {host!r} is not this machine's loopback. To be reached so, give --advertise")
    if origin is not None and origin.lower() != f"{request.wire.scheme}://{host}".lower():
        return _forbidden(f"requests from the Origin {origin!r} are not served")
    if token is not None and request.path not in HEALTH_PATHS and not _has_token(request, token):
        return _unauthorized(request)
    return None


@lru_cache(64)
def _names_loopback(host: str) -> bool:
    match = _HOST.fullmatch(host)
    return match is not None and is_loopback(match[1])


def _has_token(request: HttpRequest, token: str) -> bool:
    """Whether the request has the token, as a bearer token or, from a browser, as the password of any user."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    given = credentials.strip().encode(errors="replace")
    if scheme.lower() == "basic":
        try:
            given = b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    return scheme.lower() in ("bearer", "basic") and hmac.compare_digest(given, token.encode())


def _forbidden(message: str) -> HttpResponse:
    return error_response(ApiError(403, "Forbidden", message))


def _unauthorized(request: HttpRequest) -> HttpResponse:
    response = error_response(ApiError(401, "Unauthorized", "Unauthorized"))
    from_browser = "text/html" in request.headers.get("accept", "")
    response.headers.append(("WWW-Authenticate", f'{"Basic" if from_browser else "Bearer"} realm="schedlab"'))
    return response
