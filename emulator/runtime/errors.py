"""A run that cannot start or go on."""


class RunError(Exception):
    """The message is one complete line for the user."""
