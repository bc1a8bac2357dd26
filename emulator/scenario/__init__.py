"""Reads a scenario, checks it and turns it into objects before a run starts. `play/` then acts it out."""
