"""Scenarios: read, checked and turned into objects, all before anything starts."""
