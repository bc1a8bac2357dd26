"""Benchmarks, a module each with a `measure()`. `python -m loadtest.bench [NAME…]` runs them."""
