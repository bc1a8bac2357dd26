"""Runs in virtual time: every component on one loop."""
