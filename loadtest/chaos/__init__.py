"""Trials under faults, which the tests run briefly and the benchmarks at length."""
