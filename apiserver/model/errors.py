"""API failures, with upstream's codes, reasons and wording."""

from apiserver.model.objects import Obj


class ApiError(Exception):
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
        return cls(status["code"], status["reason"], status["message"], status.get("details"))


def _about(resource: str, name: str) -> Obj:
    plural, _, group = resource.partition(".")
    return {"name": name, "kind": plural, **({"group": group} if group else {})}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "BadRequest", message)


def no_such_route() -> ApiError:
    return ApiError(404, "NotFound", "the server could not find the requested resource")


def not_found(resource: str, name: str) -> ApiError:
    return ApiError(404, "NotFound", f'{resource} "{name}" not found', _about(resource, name))


def not_allowed() -> ApiError:
    message = "the server does not allow this method on the requested resource"
    return ApiError(405, "MethodNotAllowed", message)


def already_exists(resource: str, name: str) -> ApiError:
    return ApiError(409, "AlreadyExists", f'{resource} "{name}" already exists', _about(resource, name))


def conflict(resource: str, name: str, cause: str) -> ApiError:
    message = f'Operation cannot be fulfilled on {resource} "{name}": {cause}'
    return ApiError(409, "Conflict", message, _about(resource, name))


def expired(asked: int, oldest: int) -> ApiError:
    return ApiError(410, "Expired", f"too old resource version: {asked} ({oldest})")


def too_large(message: str) -> ApiError:
    return ApiError(413, "RequestEntityTooLarge", message)


def invalid(kind: str, name: str, field: str, cause: str) -> ApiError:
    causes = [{"reason": "FieldValueInvalid", "message": cause, "field": field}]
    details = {"name": name, "kind": kind, "causes": causes}
    return ApiError(422, "Invalid", f'{kind} "{name}" is invalid: {field}: {cause}', details)


def unavailable(cause: str) -> ApiError:
    return ApiError(503, "ServiceUnavailable", cause)
