"""Benchmarks of a cluster or an API server that runs in real time."""
