"""Kueue: it decides when a job may start, by quota. It never binds and, topology aside, never looks at nodes."""
