"""Get, list and watch, on the durable state."""
