"""The controllers that make pods from a template, and the one that guards them against disruption."""
