"""Locust users and the benchmarks."""
