"""Readers of recorded jobs and nodes, in the formats that sites and papers publish."""
