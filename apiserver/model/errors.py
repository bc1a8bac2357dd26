"""API failures, with upstream's codes, reasons and wording."""

from collections.abc import Sequence
from typing import NamedTuple

from apiserver.model.objects import Obj

WEBHOOK_DENIED = 'admission webhook "{}" denied the request'
WEBHOOK_FAILED = 'failed calling webhook "{}"'

_CAUSE_REASONS = {  # by the words that a cause begins with
    "Required value": "FieldValueRequired",
    "Unsupported value": "FieldValueNotSupported",
    "Duplicate value": "FieldValueDuplicate",
    "Not found": "FieldValueNotFound",
    "Forbidden": "FieldValueForbidden",
    "Too long": "FieldValueTooLong",
    "Too many": "FieldValueTooMany",
    "Invalid type": "FieldValueTypeInvalid",
}


class Problem(NamedTuple):
    """One thing that is wrong with an object."""

    field: str
    cause: str


class ApiError(Exception):
    """A request that has failed, with the parts of the Status object that the client gets."""

    def __init__(self, code: int, reason: str, message: str, details: Obj | None = None) -> None:
        super().__init__(message)
        self.code, self.reason, self.message, self.details = code, reason, message, details

    def status(self) -> Obj:
        status = {
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "reason": self.reason,
            "code": self.code,
        }
        return {**status, "details": self.details} if self.details else status

    @classmethod
    def from_status(cls, status: Obj) -> "ApiError":
        return cls(status["code"], status.get("reason", ""), status["message"], status.get("details"))


def about(resource: str, name: str) -> Obj:
    """Return the `details` of a Status that concerns one object."""
    plural, _, group = resource.partition(".")
    return {"name": name, "kind": plural, **({"group": group} if group else {})}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "BadRequest", message)


def undecodable(kind: str, field: str, cause: str) -> ApiError:
    causes = [{"reason": "FieldValueTypeInvalid", "message": cause, "field": field}]
    return ApiError(
        400, "BadRequest", f"the object cannot be handled as a {kind}: {field}: {cause}", {"causes": causes}
    )


def forbidden(resource: str, name: str, cause: str, **details: object) -> ApiError:
    return ApiError(403, "Forbidden", f'{resource} "{name}" is forbidden: {cause}', about(resource, name) | details)


def no_such_route() -> ApiError:
    return ApiError(404, "NotFound", "the server could not find the requested resource")


def not_found(resource: str, name: str) -> ApiError:
    return ApiError(404, "NotFound", f'{resource} "{name}" not found', about(resource, name))


def not_allowed() -> ApiError:
    message = "the server does not allow this method on the requested resource"
    return ApiError(405, "MethodNotAllowed", message)


def already_exists(resource: str, name: str) -> ApiError:
    return ApiError(409, "AlreadyExists", f'{resource} "{name}" already exists', about(resource, name))


def conflict(resource: str, name: str, cause: str) -> ApiError:
    message = f'Operation cannot be fulfilled on {resource} "{name}": {cause}'
    return ApiError(409, "Conflict", message, about(resource, name))


def expired(asked: int, oldest: int) -> ApiError:
    return ApiError(410, "Expired", f"too old resource version: {asked} ({oldest})")


def too_large(message: str) -> ApiError:
    return ApiError(413, "RequestEntityTooLarge", message)


def unsupported_media_type(message: str) -> ApiError:
    return ApiError(415, "UnsupportedMediaType", message)


def invalid(kind: str, name: str, field: str, cause: str) -> ApiError:
    return invalid_for(kind, "", name, [Problem(field, cause)])


def invalid_for(kind: str, group: str, name: str, problems: Sequence[Problem]) -> ApiError:
    causes = [
        {"reason": _CAUSE_REASONS.get(cause.partition(":")[0], "FieldValueInvalid"), "message": cause, "field": field}
        for field, cause in problems
    ]
    listed = ", ".join(f"{field}: {cause}" for field, cause in problems)
    subject = f'{kind}{"." if group else ""}{group} "{name}"'
    details = {"name": name, **({"group": group} if group else {}), "kind": kind, "causes": causes}
    return ApiError(422, "Invalid", f"{subject} is invalid: {f'[{listed}]' if len(causes) > 1 else listed}", details)


def internal(cause: str) -> ApiError:
    return ApiError(500, "InternalError", f"Internal error occurred: {cause}", {"causes": [{"message": cause}]})


def unavailable(cause: str) -> ApiError:
    return ApiError(503, "ServiceUnavailable", cause)


def is_refused_by_quota(message: str) -> bool:
    """Whether a message holds a ResourceQuota's refusal, as an Event that quotes one does."""
    return "exceeded quota: " in message or "failed quota: " in message


def is_refused_by_policy(status: Obj) -> bool:
    """Whether admission refused a request that may be valid: for a quota, a terminating namespace or a webhook."""
    openings = (wording.partition("{")[0] for wording in (WEBHOOK_DENIED, WEBHOOK_FAILED))
    message: str = status["message"].removeprefix("Internal error occurred: ")
    return status["code"] == 403 or message.startswith(tuple(openings))
