"""The controllers that create pods from a template, and the PodDisruptionBudget controller."""
