"""The readers of a scenario's sections."""
