"""The controllers that act on objects, and the components that play a scenario."""
