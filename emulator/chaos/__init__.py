"""Faults: who they strike, when, and what they do there. A runtime supplies the Stage that they act on."""
