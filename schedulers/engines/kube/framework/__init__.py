"""The Scheduling Framework: what a plugin is, and how filters and scores are run over a cell."""
