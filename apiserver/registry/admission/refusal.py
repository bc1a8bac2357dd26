"""How a built-in admission plugin says no."""


class ForbiddenError(Exception):
    """The client gets a 403, with this as its cause."""
