"""Kueue inside the API server: its kinds' strategies, its webhooks, and the migration of its stored objects."""
