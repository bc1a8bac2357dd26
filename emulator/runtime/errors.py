"""A run that cannot start or go on."""

from apiserver.model.run_errors import RunError

__all__ = ["RunError"]
