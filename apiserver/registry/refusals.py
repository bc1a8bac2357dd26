"""Turns the error that a request raised into the Status that its sender gets."""

from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.objects import EMPTY
from apiserver.model.requests import Reply, Request
from apiserver.model.run_errors import RunError, attributed
from apiserver.registry.admission.refusal import ForbiddenError

# These are raised by reading a request of the wrong shape, such as one with a list where a mapping belongs.
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError)
REFUSALS = (ApiError, ForbiddenError, *_MALFORMED)


def refusal(request: Request, error: Exception) -> Reply:
    answer = as_api_error(request, error)
    return Reply(answer.code, answer.status())


def as_api_error(request: Request, error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, ForbiddenError):
        metadata = EMPTY if request.name else request.body.get("metadata") or EMPTY
        name = request.name or metadata.get("name") or metadata.get("generateName", "")
        return errors.forbidden(request.resource, name, str(error))
    if isinstance(failure := attributed(error), RunError):
        return ApiError(500, "InternalError", str(failure).partition("\n")[0])
    cause = f"{error} is required" if isinstance(error, KeyError) else error
    return errors.bad_request(f"the object is malformed: {cause}")
