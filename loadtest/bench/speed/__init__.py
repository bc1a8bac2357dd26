"""Benchmarks of the CPU time and memory that runs in virtual time take, and of single engines."""
