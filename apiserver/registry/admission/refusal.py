"""The error with which an admission plugin refuses a write."""


class ForbiddenError(Exception):
    """Refuses a write. The client gets a 403 with this error's message as the cause."""
