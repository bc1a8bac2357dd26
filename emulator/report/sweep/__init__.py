"""The report of a sweep: its curves, charts and findings."""
