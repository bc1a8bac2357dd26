"""Volcano: sessions of actions, which ask tiers of plugins."""
